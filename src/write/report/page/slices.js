// Fields and measured points on a plane that the reader moves.
import {axisNames, bytes, data, floats, least, most, otherAxes, points, result, run, sizes} from './data.js';
import {choice, controls, element, number, toggle} from './dom.js';
import {axis, colourbar, diverging, figure, materialColours, panels, plain, sequential, width} from './plot.js';

const places = bytes(data.slices.places);
const materials = new Uint16Array(bytes(data.slices.materials).buffer);
const tensor = ['xx', 'yy', 'zz', 'xy', 'yz', 'xz'];
/** In the order of the data. */
const fields = [
  ...axisNames.map((name) => ({name: `displacement u${name}`, unit: 'mm'})),
  ...tensor.map((part) => ({name: `strain ${part}`, unit: '', signed: true})),
  ...tensor.map((part) => ({name: `stress ${part}`, unit: 'MPa', signed: true})),
  {name: 'von Mises stress', unit: 'MPa'},
  {name: 'strain energy density', unit: 'MPa'},
  {name: 'modulus', unit: 'MPa'},
];
const [firstStrain, vonMises] = [3, 15];

export class Slice {
  constructor(normal, plane) {
    Object.assign(this, {normal, plane, axes: otherAxes(normal)});
    const voxel = result.model.spacing[normal];
    this.position = (data.slices.axes[normal].planes[plane] + 0.5) * voxel + run.shift[normal];
    this.title = `${axisNames[normal]} = ${
        number(Math.abs(this.position) < 1e-9 * voxel ? 0 : this.position)} mm`;
  }

  /** Rows of `valueOf` each pixel's number, with null in the void. */
  grid(valueOf) {
    const [columns, rows] = this.axes.map((a) => data.slices.axes[a].pixels);
    const grid = Array.from({length: rows}, () => new Array(columns).fill(null));
    for (let i = 0; i < materials.length; i++) {
      if (places[4 * i] === this.normal && places[4 * i + 1] === this.plane)
        grid[places[4 * i + 2]][places[4 * i + 3]] = valueOf(i);
    }
    return grid;
  }

  heatmap(valueOf, more) {
    const edges = (a) => {
      const count = data.slices.axes[a].pixels;
      return Array.from(
          {length: count + 1}, (_, i) => run.low[a] + run.shift[a] + (sizes[a] * i) / count);
    };
    const [x, y] = this.axes.map(edges);
    return {type: 'heatmap', x, y, z: this.grid(valueOf), hoverongaps: false, ...more};
  }

  panel(title, traces) {
    const [x, y] =
        this.axes.map((a) => axis(`${axisNames[a]} (mm)`, {
                        showgrid: false,
                        range: [run.low[a] - 0.02 * sizes[a], run.high[a] + 0.02 * sizes[a]].map(
                            (end) => end + run.shift[a]),
                      }));
    return {title: `${title}, ${this.title}`, traces, x, y, equal: true};
  }

  /** Flat specimens stand one above the other. Each panel has room for a colour bar. */
  get layout() {
    const aspect = sizes[this.axes[1]] / sizes[this.axes[0]];
    const across = aspect < 0.4 ? 1 : 2;
    const side = width / across - 178;
    return {across, spare: 80, height: Math.min(Math.max(side * aspect, 70), 420), side};
  }
}

function materialPanel(slice) {
  const colorscale =
      materialColours.flatMap((colour, m) => [[m / 8, colour], [(m + 1) / 8, colour]]);
  const text =
      slice.grid((i) => plain(run.materials[materials[i]] ?? `material ${materials[i] + 1}`));
  const look = {colorscale, zmin: -0.5, zmax: 7.5, showscale: false, text, hoverinfo: 'x+y+text'};
  return slice.panel('materials', [slice.heatmap((i) => materials[i] % 8, look)]);
}

function fieldPanel(slice, load, f) {
  const {low, high, clipped, levels} = data.slices.loads[load][f];
  const {name, unit, signed} = fields[f];
  const codes = bytes(levels);
  const value = (code) => low + ((high - low) * code) / 255;
  const sign = (code) => (clipped && code === 0 ? '≤' : clipped && code === 255 ? '≥' : '≈');
  const words =
      Array.from({length: 256}, (_, code) => `${sign(code)} ${number(value(code), 3)} ${unit}`);
  const reach = Math.max(-low, high);
  const scale = signed ? {colorscale: diverging, zmin: -reach, zmax: reach} :
                         {colorscale: sequential, zmin: low, zmax: high};
  // The grey keeps the solid apart from the void where the colour is white.
  const backdrop = {type: 'rect', layer: 'below', fillcolor: '#c9ced6', line: {width: 0}};
  const bar = colourbar(unit);
  const panel = slice.panel(name, [slice.heatmap((i) => value(codes[i]), {
                              ...scale,
                              text: slice.grid((i) => words[codes[i]]),
                              hoverinfo: 'x+y+text',
                              colorbar: bar,
                            })]);
  const [[x0, x1], [y0, y1]] = [panel.x.range, panel.y.range];
  return {...panel, bar, shapes: signed ? [{...backdrop, x0, x1, y0, y1}] : []};
}

const fieldPair = (slice, load, chosen) => panels(
    chosen.map((f) => (f < 0 ? materialPanel(slice) : fieldPanel(slice, load, f))), slice.layout);

/** About one layer of a grid, or all of a surface that lies in the plane. The nearest come last. */
function nearest(slice, positions) {
  const distances = positions.map((point) => Math.abs(point[slice.normal] - slice.position));
  const order = distances.map((_, i) => i).sort((a, b) => distances[b] - distances[a]);
  const few = Math.ceil(0.4 * positions.length ** (2 / 3));
  const reach = distances[order[order.length - few]] + 0.25 * result.model.spacing[slice.normal];
  const chosen = order.filter((i) => distances[i] <= reach);
  return {chosen, reach: distances[chosen[0]]};
}

function comparison(slice, cloud, component, strained) {
  const positions = points(cloud.positions);
  const measured = floats(component[strained ? 'strained' : 'whole'].measured);
  const residuals = floats(component.residuals);
  const modelled = measured.map((value, i) => value + residuals[i]);
  const {chosen, reach} = nearest(slice, positions);
  const {across, height, side} = slice.layout;
  const [x, y] = slice.axes.map((a) => chosen.map((i) => positions[i][a]));
  const perMm = Math.min(side / sizes[slice.axes[0]], height / sizes[slice.axes[1]]);
  const area = (most(x) - least(x)) * (most(y) - least(y)) * perMm ** 2;
  const size = Math.min(Math.max(Math.ceil(Math.sqrt(area / chosen.length)), 3), 12);
  const solid = slice.heatmap(
      () => 0, {colorscale: [[0, '#c9ced6'], [1, '#c9ced6']], showscale: false, hoverinfo: 'skip'});
  const panel = (title, values, unit, scale) => {
    const bar = colourbar(unit);
    const marker =
        {size, symbol: 'square', color: chosen.map((i) => values[i]), colorbar: bar, ...scale};
    const dots = {
      x,
      y,
      mode: 'markers',
      marker,
      hovertemplate: `%{marker.color:.4g} ${unit}<extra></extra>`
    };
    return {...slice.panel(`${title} ${component.name}`, [solid, dots]), bar};
  };
  // The model's range, since wild points would stretch the measured one.
  const shared = {colorscale: sequential, cmin: least(modelled), cmax: most(modelled)};
  const spread = 750 * component.histogram.reach;
  const list = [
    panel('measured', measured, 'mm', shared),
    panel('modelled', modelled, 'mm', shared),
    panel(
        'residual', residuals.map((mm) => 1000 * mm), 'µm',
        {colorscale: diverging, cmin: -spread, cmax: spread}),
  ];
  if (across > 1) list.push(materialPanel(slice));
  return {...panels(list, slice.layout), reach};
}

/** Across a flat specimen, and otherwise along the load. */
export function firstNormal(loadAxis) {
  const thinnest = sizes.indexOf(least(sizes));
  return sizes[thinnest] < 0.15 * most(sizes) ? thinnest : loadAxis === 1 ? 0 : 1;
}

/** A plane that the reader moves. It starts at `through`, in the plots' frame, or in the middle. */
export function movablePlane(first, through) {
  const normal = choice('Across', axisNames, first);
  const slider = element('input', {type: 'range', name: 'plane', min: 0});
  const fitSlider = () => {
    const {planes} = data.slices.axes[normal.index];
    slider.max = planes.length - 1;
    const off = planes.map(
        (_, p) => Math.abs(new Slice(normal.index, p).position - through?.[normal.index]));
    slider.value = through ? off.indexOf(least(off)) : Math.floor(slider.max / 2);
  };
  fitSlider();
  normal.addEventListener('change', fitSlider);
  return {normal, slider, slice: () => new Slice(normal.index, slider.valueAsNumber)};
}

export function slices() {
  const names = data.specimen.loads.map(({name}) => name).slice(0, data.slices.loads.length);
  const loadAxis = axisNames.indexOf(result.loads?.[names[0]]?.axis ?? 'z');
  const load = choice('Load', names);
  const {normal, slider, slice} = movablePlane(firstNormal(loadAxis));
  const where = controls(load, normal, element('label', {}, 'Plane', slider));
  where.classList.add('sticky');
  const moves = [load, normal, slider];

  if (names.length === 0) {
    const alone = () => panels([materialPanel(slice())], slice().layout);
    return [where, figure('materials', 'The materials on one plane.', alone, ...moves)];
  }
  const parts = [where];
  if (data.agreement.some(Boolean)) {
    const measured = axisNames.filter(
        (a) => data.agreement.some((own) => own?.components.some(({name}) => name === `u${a}`)));
    const component = choice(
        'Component', measured.map((a) => `u${a}`),
        Math.max(measured.indexOf(axisNames[loadAxis]), 0));
    const strained = toggle('without the fitted rigid motion');
    const caption = element('span');
    const describe = () => {
      const cloud = data.agreement[load.index];
      const own = cloud?.components.find(({name}) => name === `u${measured[component.index]}`);
      caption.textContent = 'This load has no such measurement.';
      if (!own) return panels([materialPanel(slice())], slice().layout);
      const plot = comparison(slice(), cloud, own, strained.on);
      const near = plot.reach < 0.01 * least(result.model.spacing) ?
          'on' :
          `within ${number(plot.reach, 2)} mm of`;
      caption.textContent =
          `The points ${near} the plane, over the solid in grey. A residual is the ` +
          'model less the measurement. Noise looks like speckle: patches of one colour mean that the model is wrong there.';
      return plot;
    };
    parts.push(
        controls(component, strained),
        figure('displacements', caption, describe, ...moves, component, strained));
  }
  const options =
      ['materials', ...fields.slice(0, data.slices.loads[0].length).map(({name}) => name)];
  const pair = (name, firsts, caption) => {
    const choices =
        firsts.map((first, i) => choice(i === 0 ? 'Left' : 'Right', options, first + 1));
    const describe = () => fieldPair(slice(), load.index, choices.map(({index}) => index - 1));
    return [controls(...choices), figure(name, caption, describe, ...moves, ...choices)];
  };
  const sideways = otherAxes(normal.index).find((a) => a !== loadAxis);
  const plainFirst = parts.length > 1 ? sideways : -1;
  return [
    ...parts,
    ...pair(
        'model', [options.includes('modulus') ? fields.length - 1 : plainFirst, loadAxis],
        'The model, at the voxels\' centres.'),
    ...pair(
        'stresses', [firstStrain + loadAxis, vonMises],
        'Strain and stress at the voxels\' centres. The colours end where 0.5% of the values lie beyond; the .vti file has them all.'),
  ];
}
