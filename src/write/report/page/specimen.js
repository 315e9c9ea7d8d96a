// The specimen from four sides, with the boundaries and the measured points of one load.
import {axisNames, bytes, data, least, most, otherAxes, points, result, run} from './data.js';
import {choice, controls, count, counted, element, note, number, table} from './dom.js';
import {axis, blue, figure, green, ink, materialColours, orange, panels, plain, red} from './plot.js';

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const boundaryColours = ['#aa3377', green, orange, blue];

function picture(view) {
  const {width, height, pixel, low, right, up} = view;
  const image = new ImageData(width, height);
  const colours =
      materialColours.map((hex) => [1, 3, 5].map((at) => parseInt(hex.substr(at, 2), 16)));
  bytes(view.pixels).forEach((code, i) => {
    if (code === 0) return;
    const place = (height - 1 - Math.floor(i / width)) * width + (i % width);
    image.data.set(
        [...colours[code % 8].map((value) => value * ((code >> 3) / 31) ** 0.75), 255], 4 * place);
  });
  const canvas = element('canvas', {width, height});
  canvas.getContext('2d').putImageData(image, 0, 0);
  return {
    source: canvas.toDataURL(),
    sizing: 'stretch',
    layer: 'below',
    yanchor: 'bottom',
    x: low[0] + dot(run.shift, right),
    y: low[1] + dot(run.shift, up),
    sizex: width * pixel,
    sizey: height * pixel,
  };
}

/** Each set of points of a load, with its look. */
function marksOf(load) {
  const boundaries = load.boundaries.map((boundary, b) => ({
                                           name: plain(boundary.name),
                                           points: points(boundary.positions),
                                           seen: bytes(boundary.seen ?? ''),
                                           marker: {
                                             color: boundaryColours[b % boundaryColours.length],
                                             size: boundary.count > 1000 ? 2.5 : 4,
                                             symbol: 'square'
                                           },
                                         }));
  const size = load.used.count > 1500 ? 2 : 3.5;
  return [
    {
      name: `${counted(load.used.count, 'point')} used`,
      points: points(load.used.positions),
      marker: {color: ink, size}
    },
    ...boundaries,
    {
      name: `${counted(load.missed.count, 'point')} outside`,
      points: points(load.missed.positions),
      marker: {color: red, size: 4, symbol: 'x-thin', line: {width: 1, color: red}}
    },
  ].filter((marks) => marks.points.length > 0);
}

function panel(view, image, sets, titles) {
  const traces = sets.map(({name, points, marker}) => ({
                            name,
                            marker,
                            legendgroup: name,
                            mode: 'markers',
                            hoverinfo: 'x+y+name',
                            x: points.map((point) => dot(point, view.right)),
                            y: points.map((point) => dot(point, view.up)),
                          }));
  const range = (key, start, size) => {
    const values = [start, start + size, ...traces.flatMap((trace) => trace[key])];
    const longest = Math.max(image.sizex, image.sizey);
    const span = most(values) - least(values);
    // A thin side still needs room for its ticks.
    const margin = Math.max(0.03 * Math.max(span, longest), (0.2 * longest - span) / 2);
    return [least(values) - margin, most(values) + margin];
  };
  // Without a trace, Plotly draws no axes.
  traces.push({x: [image.x], y: [image.y], opacity: 0, hoverinfo: 'skip', showlegend: false});
  const along = (title, range) =>
      axis(title, {range, nticks: 6, showgrid: false, visible: Boolean(title)});
  return {
    traces,
    images: [image],
    equal: true,
    x: along(titles[0], range('x', image.x, image.sizex)),
    y: along(titles[1], range('y', image.y, image.sizey)),
  };
}

function triad(view, image) {
  const origin = {x: image.x, y: image.y, xshift: -26, yshift: 6};
  return [0, 1, 2].map((a) => ({
                         ...origin,
                         text: axisNames[a],
                         ax: 34 * view.right[a],
                         ay: -34 * view.up[a],
                         arrowside: 'start',
                         startarrowhead: 2,
                         arrowwidth: 1.2,
                         arrowcolor: ink,
                       }));
}

function views(load, images) {
  const sets = load ? marksOf(load) : [];
  const [oblique, ...upright] = data.specimen.views;
  const visible =
      sets.filter((marks) => marks.seen)
          .map((marks) => ({...marks, points: marks.points.filter((_, i) => marks.seen[i])}));
  const list = [
    {...panel(oblique, images[0], visible, []), annotations: triad(oblique, images[0])},
    ...upright.map(
        (view, a) => ({
          ...panel(
              view, images[a + 1], sets, otherAxes(a).map((other) => `${axisNames[other]} (mm)`)),
          title: `seen along ${axisNames[a]}`,
        })),
  ];
  list.slice(0, -1).forEach(({traces}) => traces.forEach((trace) => (trace.showlegend = false)));
  const aspect = ({x, y}) => (y.range[1] - y.range[0]) / (x.range[1] - x.range[0]);
  const height = Math.min(Math.max(390 * most(list.map(aspect)), 120), 350);
  const legend =
      {orientation: 'h', x: 0.5, xanchor: 'center', y: 0, yanchor: 'top', itemsizing: 'constant'};
  return panels(list, {across: 2, height, showlegend: true, legend});
}

function materials() {
  const modulus = (E) => typeof E === 'object' ?
      `max(${number(E.c)} + ${number(E.a)} ρ^${number(E.b)}, ${number(E.floor)})` :
      number(E, 5);
  const rows = run.materials.map((name, m) => {
    const own = result.model.materials[name];
    const {elements, volume_fraction, E, nu} = own;
    const listed = (pattern) => Object.keys(own)
                                    .filter((key) => pattern.test(key))
                                    .map((key) => `${key} ${number(own[key])}`)
                                    .join(', ');
    const swatch = element('span', {className: 'swatch'});
    swatch.style.background = materialColours[m % 8];
    return [
      element('span', {}, swatch, name), count(elements), `${number(100 * volume_fraction, 3)}%`,
      E === undefined ? listed(/^[EG]\d/) : modulus(E),
      nu === undefined ? listed(/^nu\d/) : number(nu)
    ];
  });
  return [
    table(['Material', 'Elements', 'Of the bounding box', 'E (MPa)', 'ν'], rows),
    ...(run.counts.materials > rows.length ? [note('The other materials are in result.json.')] :
                                             []),
  ];
}

export function specimen() {
  const {loads} = data.specimen;
  const load = choice('Load', loads.map(({name}) => name));
  const images = data.specimen.views.map(picture);
  const {spacing, removed_voxels} = result.model;
  const caption =
      'The views along the axes show the boundaries and the points through the specimen, and a sample where there are many. ' +
      `Voxels are ${spacing.map((edge) => number(edge)).join(' × ')} mm; loose voxels removed: ${
          count(removed_voxels)}.` +
      (run.oblique ? ' The image is oblique: positions are along its own axes.' : '');
  const boundaries = loads.flatMap(
      ({name, boundaries}) => boundaries.map(
          (own) =>
              [loads.length > 1 ? name : '', own.name, count(own.count),
               own.conditions.replaceAll('+-', '±')]));
  return [
    controls(load),
    figure('specimen', caption, () => views(loads[load.index], images), load),
    ...materials(),
    table(['Load', 'Boundary', 'Nodes', 'Conditions'], boundaries),
    ...(run.counts.loads > loads.length ?
            [note(`Only the first ${loads.length} loads have pictures.`)] :
            []),
  ];
}
