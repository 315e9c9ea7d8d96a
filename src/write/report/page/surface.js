// The scan's two phases, the outline over its greys, and how the answer moves with the threshold.
import {axisNames, bytes, chunks, data, otherAxes, result, run} from './data.js';
import {note, number, rounded, table} from './dom.js';
import {axis, band, blue, figure, green, ink, orange, panels, parameterAxis, red} from './plot.js';

const found = result.model.surface;
const mostModuli = 5;

const withError = ({value, std}) =>
    std > 0 ? `${rounded(value, std)} ± ${rounded(std, std)}` : number(value, 5);

const marker = (x, color, dash) =>
    ({type: 'line', x0: x, x1: x, y0: 0, y1: 1, tall: true, line: {color, dash, width: 1.5}});

function histogram() {
  const {start, width, counts} = data.surface.histogram;
  const marks = [
    ['void', found.void.value, green, 'dot'],
    ['threshold', found.threshold, red, 'solid'],
    ['solid', found.solid.value, green, 'dot'],
  ];
  const panel = {
    x: axis('grey', {exponentformat: 'none', separatethousands: true}),
    y: axis('voxels', {type: 'log', dtick: 1}),
    shapes: marks.map(([, x, colour, dash]) => marker(x, colour, dash)),
    annotations: marks.map(
        ([text, x]) => ({text, x, y: 1, tall: true, yanchor: 'bottom', showarrow: false})),
    traces: [{
      x: counts.map((_, bin) => start + (bin + 0.5) * width),
      y: counts,
      mode: 'lines',
      line: {color: blue, shape: 'hvh'},
      hoverinfo: 'x+y',
    }],
  };
  const where = found.recovered ?
      'The threshold is put on the deblurred greys, and keeps the volume.' :
      'The threshold is the case\'s.';
  return figure(
      'histogram',
      `The scan's greys. Blur keeps thin struts from reaching the solid's grey. ${where}`,
      () => panels([panel], {across: 1, height: 190}));
}

/** The edges between solid and void cells, as one line with gaps. */
function outline({cells: [across, up], solid}, corner, spacing) {
  const marks = bytes(solid);
  const [x, y] = [[], []];
  const add = (i0, j0, i1, j1) => {
    x.push(corner[0] + i0 * spacing[0], corner[0] + i1 * spacing[0], null);
    y.push(corner[1] + j0 * spacing[1], corner[1] + j1 * spacing[1], null);
  };
  for (let j = 0; j < up; j++) {
    for (let i = 0; i < across; i++) {
      const at = j * across + i;
      if (i > 0 && marks[at] !== marks[at - 1]) add(i, j, i, j + 1);
      if (j > 0 && marks[at] !== marks[at - across]) add(i, j, i + 1, j);
    }
  }
  return {x, y, mode: 'lines', line: {color: orange, width: 1}, hoverinfo: 'skip'};
}

function slice(own, across) {
  const axes = otherAxes(across);
  const corner = axes.map((a) => own.low[a] + run.shift[a]);
  const sizes = axes.map((a) => own.high[a] - own.low[a]);
  const [dx, dy] = sizes.map((size, k) => size / own.voxels[k]);
  const along = (k) => axis(
      `${axisNames[axes[k]]} (mm)`, {range: [corner[k], corner[k] + sizes[k]], showgrid: false});
  const greys = {
    type: 'heatmap',
    z: chunks(Array.from(bytes(own.greys)), own.voxels[0]),
    x0: corner[0] + dx / 2,
    y0: corner[1] + dy / 2,
    dx,
    dy,
    zmin: 32,
    zmax: 224,
    colorscale: 'Greys',
    showscale: false,
    hoverinfo: 'skip',
  };
  return {
    title: `${axisNames[across]} = ${number(own.low[across] + run.shift[across])} mm`,
    equal: true,
    x: along(0),
    y: along(1),
    traces: [greys, outline(own, corner, axes.map((a) => result.model.spacing[a]))],
  };
}

/** The volume, and each fitted modulus as value x (volume / this volume) ^ rate. */
function sensitivity() {
  const {volumes, volume_rates: rates} = data.surface;
  const near =
      volumes.filter(([, volume]) => Math.abs(Math.log(volume / found.volume.value)) < 0.4);
  if (near.length < 2) return [];
  const x = near.map(([threshold]) => threshold);
  const panel = (y, value, error, change, colour) => ({
    x: axis('threshold', {exponentformat: 'none', separatethousands: true, nticks: 4}),
    y,
    shapes:
        [{...band(x[0], x.at(-1), '#dcecf5'), tall: false, y0: value - error, y1: value + error}],
    traces: [
      {
        x,
        y: near.map(([, volume]) => value * change(volume / found.volume.value)),
        mode: 'lines',
        line: {color: colour},
        hoverinfo: 'x+y'
      },
      {x: [found.threshold], y: [value], mode: 'markers', marker: {color: red, size: 7}},
    ],
  });
  const share = found.error * found.area / found.volume.value;
  const moduli = run.parameters.map((own, j) => ({...own, rate: rates[j]}))
                     .filter(({logarithmic, rate}) => logarithmic && Number.isFinite(rate))
                     .slice(0, mostModuli);
  const list = [
    panel(
        axis('volume (mm³)'), found.volume.value, share * found.volume.value, (ratio) => ratio,
        ink),
    ...moduli.map((own) => {
      const {value} = result.parameters[own.name];
      const error = Math.abs(value * own.rate * share);
      return panel(parameterAxis(own), value, error, (ratio) => ratio ** own.rate, blue);
    }),
  ];
  const what = moduli.length > 0 ?
      'The volume and the fitted moduli against the threshold. The moduli follow from the strain ' +
          'energy on the surface, with no new fit, and are rough far from the red point.' :
      'The volume against the threshold.';
  return [figure(
      'threshold', `${what} The band is the surface's error.`,
      () => panels(list, {across: Math.min(Math.max(list.length, 2), 3), height: 190}))];
}

export function surface() {
  if (!data.surface) return [];
  const facts = table(
      [
        'void\'s grey', 'solid\'s grey', 'blur (mm)', 'noise', 'volume (mm³)',
        'surface\'s error (mm)'
      ],
      [[
        withError(found.void), withError(found.solid), withError(found.blur),
        number(found.noise, 3), withError(found.volume), number(found.error, 2)
      ]]);
  const side = found.offset > 0 ? 'outside' : 'inside';
  const advice = note(
      `The case's threshold puts the surface ${number(Math.abs(found.offset), 2)} mm ${side} the ` +
      'one that keeps the volume, and its error includes that. grey = "auto" finds that surface.');
  return [
    facts,
    ...(found.recovered ? [] : [advice]),
    histogram(),
    figure(
        'outline',
        'The elements\' outline over the scan, loose parts included, in the middle of the specimen.',
        () => panels(data.surface.slices.map(slice), {height: 222})),
    ...sensitivity(),
  ];
}
