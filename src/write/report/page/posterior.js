// Draws from the posterior, and the front of loads that disagree.
import {columns, data, result, run} from './data.js';
import {choice, controls} from './dom.js';
import {axis, band, blue, figure, panels, plain} from './plot.js';
import {valueAxis} from './search.js';

function marginal(draws, j) {
  const {interval: [low, high], r_hat} = result.parameters[run.parameters[j].name].posterior;
  const x = valueAxis(j, draws);
  const [to, from] = x.type === 'log' ? [Math.log, Math.exp] : [Number, Number];
  const [start, end] = [Math.min(...draws), Math.max(...draws)].map(to);
  const counts = new Array(36).fill(0);
  for (const draw of draws)
    counts[Math.min(Math.floor((36 * (to(draw) - start)) / (end - start)) || 0, 35)]++;
  const edges = [...counts, 0].map((_, i) => from(start + ((end - start) * i) / 36));
  return {
    title: `R-hat ${r_hat?.toFixed(3) ?? 'unknown'}`,
    x,
    y: axis('draws', {rangemode: 'tozero'}),
    shapes: [band(low, high, '#eef1f4')],
    traces: [{
      x: edges,
      y: [...counts, counts[35]],
      mode: 'lines',
      fill: 'tozeroy',
      line: {shape: 'hv', color: blue, width: 1},
      hoverinfo: 'x+y'
    }],
  };
}

const dots = (x, y, more = {}) => ({
  x,
  y,
  mode: 'markers',
  marker: {size: 4, color: blue, opacity: 0.45},
  hoverinfo: 'x+y',
  ...more
});

export function posterior() {
  if (!data.curves.posterior) return [];
  const draws = columns(data.curves.posterior);
  const parts = [figure(
      'posterior',
      'Draws of each parameter. The band holds 95%, and an R-hat near 1 means that the chains have mixed.',
      () => panels(
          draws.map(marginal), {across: Math.min(Math.max(draws.length, 2), 4), height: 150}))];
  if (draws.length < 2) return parts;
  const names = run.parameters.map(({name}) => name);
  const [a, b] = (data.curves.landscape[names.length]?.parameters ?? [
                   0, 1
                 ]).map((j, i) => choice(i === 0 ? 'Across' : 'Up', names, j));
  const pair = () => panels(
      [{
        x: valueAxis(a.index, draws[a.index]),
        y: valueAxis(b.index, draws[b.index]),
        traces: [dots(draws[a.index], draws[b.index])],
      }],
      {across: 2, height: 320});
  return [
    ...parts, controls(a, b),
    figure('posterior-pair', 'The draws of two parameters together.', pair, a, b)
  ];
}

export function front() {
  if (!data.curves.front) return [];
  const genes = run.parameters.length;
  const values = columns(data.curves.front);
  const loads = data.curves.front.headings.slice(genes);
  if (loads.length < 2) return [];
  const [a, b] = ['Across', 'Up'].map((label, i) => choice(label, loads, i));
  const parameter = choice('Parameter', run.parameters.map(({name}) => name));
  const describe = () => {
    const [x, y] = [a, b].map(({index}) => values[genes + index]);
    const chi2 = ({index}) => axis(`χ² of ${plain(loads[index])}`);
    const look = {marker: {size: 6, color: blue}};
    const own = values[parameter.index];
    return panels(
        [
          {x: chi2(a), y: chi2(b), traces: [dots(x, y, look)]},
          {x: chi2(a), y: valueAxis(parameter.index, own), traces: [dots(x, own, look)]},
        ],
        {across: 2, height: 280});
  };
  return [
    controls(a, b, parameter),
    figure(
        'pareto',
        'The sets for which no load can fit better without another fitting worse. A front longer than a few units ' +
            'of χ² means that no one set of materials explains all loads.',
        describe, a, b, parameter)
  ];
}
