// Measured and modelled strains side by side. Both come from the same fits to neighbouring points.
import {fixed, regression} from './agreement.js';
import {axisNames, data, floats, least, most, otherAxes, points, run} from './data.js';
import {choice, controls, counted, element, note, number, table} from './dom.js';
import {axis, figure, panels} from './plot.js';

const mostDots = 3000;
const micro = (strain) => number(1e6 * strain, 3);
const sample = (values) =>
    values.filter((_, i) => (i * 0.6180339887) % 1 < mostDots / values.length);
const microstrains = (text) => sample(floats(text)).map((strain) => 1e6 * strain);

/** The points as seen across their thinnest extent, in one scale of colour. */
function maps(positions, component) {
  const extents = [0, 1, 2].map((a) => {
    const along = positions.map((point) => point[a]);
    return most(along) - least(along);
  });
  const [across, up] = otherAxes(extents.indexOf(least(extents)));
  const modelled = microstrains(component.modelled);
  return ['measured', 'modelled'].map((side) => ({
                                        title: `${side} ${component.name} (µε)`,
                                        x: axis(`${axisNames[across]} (mm)`),
                                        y: axis(`${axisNames[up]} (mm)`),
                                        equal: true,
                                        traces: [{
                                          x: positions.map((point) => point[across]),
                                          y: positions.map((point) => point[up]),
                                          mode: 'markers',
                                          marker: {
                                            size: 5,
                                            color: microstrains(component[side]),
                                            colorscale: 'Viridis',
                                            cmin: least(modelled),
                                            cmax: most(modelled),
                                            showscale: side === 'modelled',
                                            colorbar: {thickness: 10},
                                          },
                                          hoverinfo: 'skip',
                                        }],
                                      }));
}

function load({components, count, neighbours, gauge, positions}, l) {
  const rows = components.map(
      (own) =>
          [own.name, micro(own.measured_mean), micro(own.modelled_mean), fixed(own.slope),
           fixed(own.r2), micro(own.rmse)]);
  const shown = choice('strain', components.map(({name}) => name));
  const scatter = (own) => regression(
      microstrains(own.modelled), microstrains(own.measured),
      {...own, intercept: 1e6 * own.intercept}, `${own.name} (µε)`, `RMSE ${micro(own.rmse)} µε`);
  return [
    ...(run.counts.loads > 1 ? [element('h3', {}, run.loads[l])] : []),
    table(['', 'Measured mean (µε)', 'Modelled mean (µε)', 'Slope', 'R²', 'RMSE (µε)'], rows),
    note(`At ${counted(count, 'point')}, each from a linear fit to ${
        neighbours} points within about ${
        number(gauge, 2)} mm. Noise pushes the measured principal strains apart.`),
    controls(shown),
    figure(
        `strains-${l + 1}`, 'Both maps have the colours of the modelled range.',
        () => panels(
            [
              scatter(components[shown.index]),
              ...maps(sample(points(positions)), components[shown.index])
            ],
            {across: 3, height: 240}),
        shown),
  ];
}

export const strains = () => data.agreement.flatMap(
    (own, l) => (own?.strains?.components.length ? load(own.strains, l) : []));
