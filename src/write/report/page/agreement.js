// Measured against modelled displacements, as papers on volume correlation give them.
import {data, floats, least, most, run} from './data.js';
import {controls, counted, element, note, number, table, toggle} from './dom.js';
import {axis, blue, figure, ink, panels, red} from './plot.js';

const mostDots = 3000;
const micro = (mm) => number(1000 * mm, 3);
export const fixed = (value) => (Number.isFinite(value) ? value.toFixed(4) : '–');

function scatter(component, strained) {
  const line = component[strained ? 'strained' : 'whole'];
  const [all, residuals] = [line.measured, component.residuals].map(floats);
  const chosen = all.map((_, i) => i).filter((i) => (i * 0.6180339887) % 1 < mostDots / all.length);
  return regression(
      chosen.map((i) => all[i] + residuals[i]), chosen.map((i) => all[i]), line,
      `${component.name} (mm)`, `RMSE ${micro(component.rmse)} µm`);
}

/** Measured values `y` over modelled ones `x`, with the line of equality and the fitted `line`. */
export function regression(x, y, line, quantity, remark) {
  const ends = [least([...x, ...y]), most([...x, ...y])];
  return {
    title: `slope ${fixed(line.slope)}, R² ${fixed(line.r2)}, ${remark}`,
    x: axis(`modelled ${quantity}`),
    y: axis(`measured ${quantity}`),
    equal: true,
    traces: [
      {x, y, mode: 'markers', marker: {size: 3.5, color: blue, opacity: 0.5}, hoverinfo: 'x+y'},
      {
        x: ends,
        y: ends,
        mode: 'lines',
        line: {color: ink, width: 1, dash: 'dot'},
        hoverinfo: 'skip'
      },
      {
        x: ends,
        y: ends.map((end) => line.slope * end + line.intercept),
        mode: 'lines',
        line: {color: red, width: 1},
        hoverinfo: 'skip'
      },
    ],
  };
}

function histogram({name, sigma, histogram: {reach, counts, beyond}}, total) {
  const step = (2 * reach) / counts.length;
  const centres = counts.map((_, i) => (i + 0.5) * step - reach);
  const normal = (x) =>
      (total * step * Math.exp(-0.5 * (x / sigma) ** 2)) / (sigma * Math.sqrt(2 * Math.PI));
  const x = centres.map((centre) => 1000 * centre);
  return {
    title: beyond > 0 ? `${counted(beyond, 'point')} beyond the axis` : '',
    x: axis(`residual ${name} (µm)`),
    y: axis('points'),
    traces: [
      {type: 'bar', x, y: counts, marker: {color: '#9cc7e0'}, hoverinfo: 'x+y'},
      {
        x,
        y: centres.map(normal),
        mode: 'lines',
        line: {color: ink, width: 1.2, shape: 'spline'},
        hoverinfo: 'skip'
      },
    ],
  };
}

function load({components, count}, l) {
  const rows = components.map(
      ({name, whole, strained, rmse, worst, sigma}) =>
          [name,
           fixed(whole.slope),
           micro(whole.intercept),
           fixed(whole.reverse_slope),
           fixed(whole.r2),
           fixed(strained.r2),
           micro(rmse),
           `${number((100 * rmse) / strained.largest, 2)}%`,
           micro(worst),
           micro(sigma),
  ]);
  const strained = toggle('without the fitted rigid motion');
  const across = Math.max(components.length, 2);
  return [
    ...(run.counts.loads > 1 ? [element('h3', {}, run.loads[l])] : []),
    table(
        [
          '', 'Slope', 'Intercept (µm)', 'Reverse slope', 'R²', 'R² without rigid motion',
          'RMSE (µm)', 'Of the largest deformation', 'Worst (µm)', 'σ (µm)'
        ],
        rows),
    note(`Over all ${
        counted(
            count,
            'point')}, wild ones too. The slope is that of measured on modelled values, and the reverse one shrinks with the noise. The model includes the fitted rigid motion, which can raise R² by itself.`),
    controls(strained),
    figure(
        `agreement-${l + 1}`,
        `The dotted line is equality, and the red one the regression.${
            count > mostDots ? ' The dots are a sample.' : ''}`,
        () => panels(
            components.map((own) => scatter(own, strained.on)),
            {across, height: across > 2 ? 230 : 300}),
        strained),
    figure(
        `residuals-${l + 1}`,
        'The residuals, and the normal curve of the noise σ that was given or estimated.',
        () => panels(
            components.map((own) => histogram(own, count)), {across, height: 160, bargap: 0.05})),
  ];
}

export const agreement = () => data.agreement.flatMap((own, l) => (own ? load(own, l) : []));
