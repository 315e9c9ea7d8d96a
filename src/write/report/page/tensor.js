// The apparent stiffness: its matrix, its constants, and the modulus by direction.
import {axisNames, otherAxes, result} from './data.js';
import {element, note, number, table} from './dom.js';
import {axis, blue, colourbar, figure, ink, panels, sequential} from './plot.js';

const components = ['xx', 'yy', 'zz', 'yz', 'xz', 'xy'];

/** By Gauss-Jordan. A direction without stiffness gets a trace of it. */
function inverse(matrix) {
  const trace = 1e-9 * Math.max(...matrix.flat());
  const rows = matrix.map(
      (row, i) =>
          [...row.map((c, j) => c + (i === j ? trace : 0)), ...row.map((_, j) => Number(i === j))]);
  rows.forEach((_, k) => {
    rows[k] = rows[k].map((value) => value / rows[k][k]);
    rows.forEach((row, i) => {
      if (i !== k) rows[i] = row.map((value, j) => value - row[k] * rows[k][j]);
    });
  });
  return rows.map((row) => row.slice(6));
}

function modulusAlong(compliance, [x, y, z]) {
  const stress = [x * x, y * y, z * z, y * z, x * z, x * y];
  return 1 /
      stress.reduce(
          (sum, s, i) => sum + s * stress.reduce((own, t, j) => own + compliance[i][j] * t, 0), 0);
}

function section(compliance, across, reach) {
  const axes = otherAxes(across);
  const points = Array.from({length: 181}, (_, i) => {
    const [cosine, sine] = [Math.cos(i * Math.PI / 90), Math.sin(i * Math.PI / 90)];
    const direction = [0, 1, 2].map((a) => (a === axes[0] ? cosine : a === axes[1] ? sine : 0));
    const modulus = modulusAlong(compliance, direction);
    return [modulus * cosine, modulus * sine, `${number(modulus)} MPa at ${2 * i}°`];
  });
  const [x, y, text] = [0, 1, 2].map((k) => points.map((point) => point[k]));
  const [horizontal, vertical] = axes.map(
      (a) => axis(
          `${axisNames[a]} (MPa)`,
          {range: [-reach, reach], zeroline: true, exponentformat: 'none'}));
  return {
    title: `in the ${axes.map((a) => axisNames[a]).join('')} plane`,
    equal: true,
    x: horizontal,
    y: vertical,
    traces: [{x, y, text, mode: 'lines', fill: 'toself', line: {color: blue}, hoverinfo: 'text'}],
  };
}

/** In Lambert's projection of the upper half of all directions, which keeps areas. */
function hemisphere(compliance, axes) {
  const places = Array.from({length: 121}, (_, i) => i / 60 - 1);
  const z = places.map((v) => places.map((u) => {
    const squared = u * u + v * v;
    const lift = Math.sqrt(2 - squared);
    return squared > 1 ? null : modulusAlong(compliance, [u * lift, v * lift, 1 - squared]);
  }));
  const [x, y] = [0, 1].map(
      (a) =>
          axes.map((row) => (row[2] < -1e-6 ? -1 : 1) * row[a] / Math.sqrt(1 + Math.abs(row[2]))));
  const bar = colourbar('MPa', {exponentformat: 'none'});
  const bare = () => axis('', {range: [-1.15, 1.15], visible: false});
  return {
    title: 'all directions: x to the right, y up',
    equal: true,
    bar,
    largest: Math.max(...z.map((row) => Math.max(...row))),
    x: bare(),
    y: bare(),
    traces: [
      {
        type: 'heatmap',
        x: places,
        y: places,
        z,
        colorscale: sequential,
        colorbar: bar,
        hoverongaps: false,
        hovertemplate: '%{z:.4~r} MPa<extra></extra>'
      },
      {
        x,
        y,
        text: ['1', '2', '3'],
        mode: 'markers+text',
        marker: {size: 18, color: 'white', line: {color: ink, width: 1}},
        hoverinfo: 'skip'
      },
    ],
  };
}

function directions({stiffness, material}) {
  const compliance = inverse(stiffness);
  const all = hemisphere(compliance, material.axes);
  const sections = [2, 1, 0].map((across) => section(compliance, across, 1.08 * all.largest));
  return panels([all, ...sections], {across: 2, height: 290, spare: 80});
}

export function tensor() {
  const own = result.homogenised;
  if (!own) return [];
  const largest = Math.max(...own.stiffness.flat());
  const shown = (value) => number(Math.abs(value) < 1e-6 * largest ? 0 : value);
  const keys = Object.keys(own.constants);
  const row = (name, constants) => [name, ...keys.map((key) => number(constants[key]))];
  const diagonal = (name, matrix) => [name, ...matrix.map((line, i) => number(line[i]))];
  const text =
      Object.entries(own.material)
          .map(
              ([key, value]) => `${key} = ${
                  JSON.stringify(
                      value,
                      (_, item) =>
                          (typeof item === 'number' ? Number(item.toPrecision(6)) : item))}`);
  return [
    note(`In MPa, under ${
        own.conditions} conditions, for engineering shear strains. The solid fills ${
        number(100 * own.solid_fraction, 3)}% of the box.`),
    table(['', ...components], own.stiffness.map((line, i) => [components[i], ...line.map(shown)])),
    table(
        ['Diagonal', ...components],
        [
          diagonal('Voigt\'s bound', own.voigt), diagonal('apparent', own.stiffness),
          diagonal('Reuss\'s bound', own.reuss)
        ]),
    table(
        ['Engineering constants', ...keys],
        [row('along x, y and z', own.constants), row('nearest orthotropic', own.material)]),
    figure(
        'directions',
        'Young\'s modulus by direction. 1, 2 and 3 mark the nearest orthotropic axes.',
        () => directions(own)),
    element(
        'p', {},
        `That material is ${number(100 * own.deviation, 2)}% off the whole tensor. For a case:`),
    element('pre', {id: 'material'}, text.join('\n')),
  ];
}
