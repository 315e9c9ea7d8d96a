// The misfit around the optimum, the correlations, and the way there.
import {chunks, columns, data, floats, least, most, result, run} from './data.js';
import {axis, band, blue, colourbar, diverging, figure, ink, panels, parameterAxis, plain, red, sequential} from './plot.js';

const estimate = (j) => result.parameters[run.parameters[j].name];
const correlation = (a, b) => result.correlations[run.parameters[a].name][run.parameters[b].name];

/** Where a section spans decades, its points are even in the logarithm. */
export const valueAxis = (j, values) => parameterAxis(run.parameters[j], {
  nticks: 4,
  ...(run.parameters[j].logarithmic && most(values) > 5 * least(values) &&
      {type: 'log', dtick: most(values) > 300 * least(values) ? 1 : 'D2', tickformat: ',~g'}),
});

function profile({parameters: [j], values: [x], rises}) {
  const {value, std} = estimate(j);
  const y = floats(rises);
  return {
    x: valueAxis(j, x),
    y: axis('Δχ²', {range: [-0.05, 1.05].map((end) => end * Math.max(most(y), 4))}),
    shapes: [band(
        Math.max(value - (std ?? Infinity), least(x)), Math.min(value + (std ?? Infinity), most(x)),
        '#dcecf5')],
    traces: [
      {x, y, mode: 'lines', line: {color: blue}, hoverinfo: 'x+y'},
      {x: [value], y: [0], mode: 'markers', marker: {color: red, size: 7}, hoverinfo: 'x'},
    ],
  };
}

function ellipse(a, b) {
  if (!estimate(a).identifiable || !estimate(b).identifiable) return [];
  // 95% of a normal distribution in two dimensions.
  const radius = Math.sqrt(5.991);
  const turns = Array.from({length: 97}, (_, i) => (i * Math.PI) / 48);
  const along = (j, lag) =>
      turns.map((turn) => estimate(j).value + radius * estimate(j).std * Math.cos(turn + lag));
  const lag = Math.acos(Math.min(Math.max(correlation(a, b), -1), 1));
  return [{
    x: along(a, 0),
    y: along(b, lag),
    mode: 'lines',
    line: {color: '#fff', width: 1.5},
    hoverinfo: 'skip'
  }];
}

function map({parameters: [a, b], values: [x, y], rises}, contours) {
  const z = chunks(floats(rises).map((rise) => Math.sqrt(Math.max(rise, 0))), x.length);
  const within = (own, values) => ({
    ...own,
    range: [least(values), most(values)].map((end) => (own.type === 'log' ? Math.log10(end) : end)),
  });
  return {
    x: within(valueAxis(a, x), x),
    y: within(valueAxis(b, y), y),
    traces: [
      {
        type: 'contour',
        x,
        y,
        z,
        coloraxis: 'coloraxis',
        contours,
        line: {width: 0},
        hoverinfo: 'x+y+z'
      },
      ...ellipse(a, b),
      {
        x: [estimate(a).value],
        y: [estimate(b).value],
        mode: 'markers',
        marker: {color: '#fff', size: 6},
        hoverinfo: 'x+y'
      },
    ],
  };
}

function correlations() {
  const indices = run.parameters.map((_, j) => j);
  const z = indices.map((a) => indices.map((b) => correlation(a, b)));
  const names = {
    tickvals: indices,
    ticktext: run.parameters.map(({name}) => plain(name)),
    showgrid: false,
    showline: false,
    ticks: '',
    constrain: 'domain'
  };
  const annotations = indices.length > 12 ?
      [] :
      indices.flatMap((y) => indices.map((x) => ({
                                           x,
                                           y,
                                           text: z[y][x]?.toFixed(2) ?? '',
                                           showarrow: false,
                                           font: {color: Math.abs(z[y][x]) > 0.6 ? '#fff' : ink},
                                         })));
  const height = Math.min(110 + 52 * indices.length, 820);
  return {
    traces: [{
      type: 'heatmap',
      z,
      zmin: -1,
      zmax: 1,
      colorscale: diverging,
      xgap: 2,
      ygap: 2,
      hoverinfo: 'x+y+z',
      colorbar: colourbar('correlation', {x: Math.min(0.53 + height / 1900, 0.93)})
    }],
    layout: {
      height,
      annotations,
      margin: {l: 90, r: 90, t: 10, b: 10},
      xaxis: axis('', {...names, tickangle: -35}),
      yaxis: axis('', {...names, autorange: 'reversed', scaleanchor: 'x'})
    },
  };
}

export function certainty() {
  const over = (count) =>
      data.curves.landscape.filter(({parameters}) => parameters.length === count);
  if (over(1).length === 0) return [];
  const across = (count) => Math.min(Math.max(count, 2), count === 4 || count > 6 ? 4 : 3);
  const parts = [figure(
      'profiles',
      'The rise of the misfit on the reduced model, with the other parameters following as their correlations say. ' +
          'The band is the standard error. It ends at a rise of 1 for independent noise, and higher where it was widened.',
      () => panels(over(1).map(profile), {across: across(over(1).length), height: 160}))];
  if (over(2).length === 0) return parts;
  const cmax = Math.sqrt(Math.max(least(over(2).map(({rises}) => most(floats(rises)))), 9));
  const contours = {start: cmax / 10, end: cmax, size: cmax / 10};
  const maps = () => {
    const [list, bar] =
        [over(2).map((own) => map(own, contours)), colourbar('√Δχ²', {tickformat: '.2r'})];
    list[Math.min(list.length, 3) - 1].bar = bar;
    const coloraxis = {colorscale: sequential, cmin: 0, cmax, colorbar: bar};
    return panels(list, {
      across: list.length > 1 ? 3 : 2,
      height: list.length > 1 ? 205 : 300,
      right: 60,
      coloraxis
    });
  };
  return [
    ...parts,
    figure(
        'landscape',
        'The misfit over the most correlated pairs, with the ellipse that holds 95% by the error bars. ' +
            'A long valley means that the data fix a combination far better than either parameter.',
        maps),
    figure('correlations', 'The correlations between the parameters\' errors.', correlations),
  ];
}

function history() {
  const [generations, rounds, rises] = columns(data.curves.generations);
  const starts = generations.filter((_, g) => g > 0 && rounds[g] !== rounds[g - 1]);
  const misfit = {
    x: axis('generation'),
    y: axis('1 + misfit above the last', {type: 'log', dtick: 1}),
    shapes: starts.map((x) => ({
                         type: 'line',
                         x0: x - 0.5,
                         x1: x - 0.5,
                         y0: 0,
                         y1: 1,
                         tall: true,
                         line: {color: '#b9c0ca', width: 1}
                       })),
    traces: [{
      x: generations,
      y: rises.map((rise) => 1 + Math.max(rise, 0)),
      mode: 'lines',
      line: {color: blue},
      hoverinfo: 'x+y'
    }],
  };
  const share = ({low, high, logarithmic}, value) => 100 *
      (logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low));
  const paths =
      columns(data.curves.rounds).map((values, j) => ({
                                        x0: 1,
                                        y: values.map((value) => share(run.parameters[j], value)),
                                        text: values,
                                        name: plain(run.parameters[j].name),
                                        mode: 'lines+markers',
                                        marker: {symbol: j % 5},
                                        hovertemplate: '%{text:.5g}',
                                      }));
  misfit.traces[0].showlegend = false;
  const rounded = {
    x: axis('round', {dtick: Math.ceil(paths[0].y.length / 10)}),
    y: axis('place in its range (%)', {range: [-4, 104]}),
    traces: paths
  };
  return panels(
      [misfit, rounded],
      {across: 2, height: 230, right: 130, showlegend: true, legend: {x: 0.86, y: 0.92}});
}

export const search = () => data.curves.generations ?
    [figure(
        'search',
        'Left: the best of each generation. Full solves improve the reduced model at each grey line. Right: where each round ended.',
        history)] :
    [];
