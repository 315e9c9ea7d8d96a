// The modulus maps: over the scan's greys, with their errors, and against the grey value.
import {bytes, chunks, data, floats, result, run} from './data.js';
import {controls, count, element, note, number, table} from './dom.js';
import {axis, colourbar, figure, palette, panels, plain, sequential} from './plot.js';
import {firstNormal, movablePlane} from './slices.js';

/** Colours span at least this factor, so that a uniform map looks uniform. */
const leastContrast = 2;

function decoded({low, high, levels}) {
  const codes = bytes(levels);
  return (i) => low + ((high - low) * codes[i]) / 255;
}

/** Of the logarithms. A few stray cells must not take all the colours. */
function colourRange() {
  const all = chunks(floats(data.map.dots), 3).map((dot) => Math.log(dot[1])).sort((a, b) => a - b);
  const stray = Math.floor(0.002 * all.length);
  const {low, high} =
      all.length > 0 ? {low: all[stray], high: all.at(-1 - stray)} : data.slices.map.logarithms;
  const spare = Math.max(Math.log(leastContrast) - high + low, 0) / 2;
  return [low - spare, high + spare];
}

function greys(slice) {
  const {size, first, step, greys: {levels}} = data.map;
  const codes = bytes(levels);
  const strides = [1, size[0], size[0] * size[1]];
  const [across, up] = slice.axes;
  const start = (a) => first[a] + run.shift[a];
  const layer = Math.round((slice.position - start(slice.normal)) / step[slice.normal]);
  const offset = Math.min(Math.max(layer, 0), size[slice.normal] - 1) * strides[slice.normal];
  const row = (j) => Array.from(
      {length: size[across]}, (_, i) => codes[offset + j * strides[up] + i * strides[across]]);
  return {
    type: 'heatmap',
    z: Array.from({length: size[up]}, (_, j) => row(j)),
    x0: start(across),
    y0: start(up),
    dx: step[across],
    dy: step[up],
    zmin: 0,
    zmax: 255,
    colorscale: 'Greys',
    showscale: false,
    hoverinfo: 'skip',
  };
}

function overlays(slice) {
  const {logarithms, errors} = data.slices.map;
  const states = bytes(data.slices.map.states);
  const [logarithm, error] = [logarithms, errors].map(decoded);
  const panel = (title, unit, valueOf, zmin, zmax, colorscale) => {
    const bar = colourbar(unit, {exponentformat: 'none'});
    const look = {
      colorscale,
      zmin,
      zmax,
      opacity: 0.85,
      colorbar: bar,
      hovertemplate: `%{z:.3~r} ${unit}<extra></extra>`
    };
    return {...slice.panel(title, [greys(slice), slice.heatmap(valueOf, look)]), bar};
  };
  return panels(
      [
        panel(
            'modulus', 'MPa', (i) => (states[i] === 2 ? Math.exp(logarithm(i)) : null),
            ...colourRange().map(Math.exp), sequential),
        panel(
            'standard error', '%', (i) => (states[i] > 0 ? 100 * error(i) : null), 0, 60,
            [[0, '#fff7ec'], [0.5, '#fc8d59'], [1, '#7f0000']]),
      ],
      slice.layout);
}

function againstGreys() {
  const dots = chunks(floats(data.map.dots), 3);
  const traces = [...new Set(dots.map((dot) => dot[2]))].map((material, k) => {
    const own = dots.filter((dot) => dot[2] === material);
    return {
      x: own.map((dot) => dot[0]),
      y: own.map((dot) => dot[1]),
      name: plain(run.materials[material] ?? `material ${material + 1}`),
      mode: 'markers',
      marker: {size: 4, opacity: 0.5, color: palette[k % palette.length]},
    };
  });
  const plainly = {exponentformat: 'none', separatethousands: true};
  const panel = {
    traces,
    x: axis('mean grey of the cell', plainly),
    y: axis('modulus (MPa)', {...plainly, rangemode: 'tozero'})
  };
  return panels([panel], {across: 1, height: 260, right: 140, showlegend: true});
}

export function map() {
  if (!data.map) return [];
  const rows = Object.entries(result.maps)
                   .map(
                       ([name, own]) =>
                           [name, `${count(own.cells)} of ${number(own.edge)} mm`,
                            `${number(own.least)} to ${number(own.most)}`, number(own.uniform),
                            own.resolution === null ? 'none' : number(own.resolution, 2),
                            `${number(100 * own.resolved_share, 3)}%`, number(own.weight, 3)]);
  const {normal, slider, slice} =
      movablePlane(firstNormal(2), data.map.through.map((place, a) => place + run.shift[a]));
  return [
    table(
        [
          'Material', 'Cells', 'Modulus (MPa)', 'If uniform (MPa)', 'Resolution (mm)', 'With data',
          'Weight'
        ],
        rows),
    note(
        'A feature smaller than the resolution is flattened or missed. The error is that of the ' +
        'mean over a cube of that size. The E above is the map\'s geometric mean.'),
    controls(normal, element('label', {}, 'Plane', slider)),
    figure(
        'map',
        'The map over the scan. Where there are no data, the left picture shows only the scan.',
        () => overlays(slice()), normal, slider),
    figure(
        'map-greys',
        'Cells that have data. One that is soft at an ordinary grey is what the scan alone would miss.',
        againstGreys),
  ];
}
