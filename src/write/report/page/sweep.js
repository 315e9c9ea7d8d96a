// A sweep's Sobol indices, and a sample of its rows.
import {columns, data, least, most, result, run} from './data.js';
import {choice, controls} from './dom.js';
import {axis, blue, figure, orange, panels, plain} from './plot.js';
import {valueAxis} from './search.js';

const label = (output) => (output === 'chi2' ? 'χ²' : `${plain(output)} (N)`);

function indices(output) {
  const own = result.sweep.indices[output];
  const y = run.parameters.map((_, j) => j);
  const bars = (key, name, color) => ({
    type: 'bar',
    orientation: 'h',
    name,
    y,
    marker: {color},
    hoverinfo: 'x+name',
    x: run.parameters.map(({name}) => own?.[name][key] ?? null),
    error_x: {type: 'constant', value: result.sweep.index_errors?.[output] ?? 0, thickness: 1},
  });
  const title =
      own ? `share of the variance of ${label(output)}` : `${label(output)} has no indices`;
  return {
    traces: [bars('first', 'alone', blue), bars('total', 'in total', orange)],
    layout: {
      height: 80 + 34 * y.length,
      showlegend: true,
      margin: {l: 68, r: 130, t: 8, b: 44},
      xaxis: axis(title, {range: [0, 1.05]}),
      yaxis: axis('', {
        tickvals: y,
        ticktext: run.parameters.map(({name}) => plain(name)),
        range: [y.length - 0.5, -0.5]
      }),
    },
  };
}

export function sweep() {
  if (!result.sweep || result.sweep.rows === 0) return [];
  const genes = run.parameters.length;
  const values = columns(data.curves.rows);
  const outputs = data.curves.rows.headings.slice(genes);
  const spans = values.slice(genes).map((own) => most(own) - least(own));
  const output = choice(
      'Output', outputs, outputs[0] === 'chi2' ? 0 : Math.max(spans.indexOf(most(spans)), 0));
  const rows = () => {
    const [name, y] = [outputs[output.index], values[genes + output.index]];
    const type = name === 'chi2' && least(y) > 0 && most(y) > 30 * least(y) ? 'log' : 'linear';
    return panels(
        values.slice(0, genes).map(
            (x, j) => ({
              x: valueAxis(j, x),
              y: axis(label(name), {type, ...(type === 'log' && {dtick: 1})}),
              traces: [{
                x,
                y,
                mode: 'markers',
                marker: {size: y.length > 200 ? 3 : 6, color: blue, opacity: 0.55},
                hoverinfo: 'x+y'
              }],
            })),
        {across: genes <= 4 ? 2 : 3, height: 210});
  };
  const sample =
      values[0].length < result.sweep.rows ? `, for ${values[0].length} of the rows` : '';
  return [
    controls(output),
    figure(
        'sobol',
        'Sobol\'s indices over the whole ranges. A parameter with both near 0 hardly shows in this output.',
        () => indices(outputs[output.index]), output),
    figure('rows', `The output against each parameter${sample}.`, rows, output),
  ];
}
