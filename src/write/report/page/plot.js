// Figures: Plotly's plots with a caption, and buttons that save them.
import {element} from './dom.js';

/** Okabe and Ito's colours, which stay apart under colour blindness. */
export const [blue, orange, green, red, purple, sky, yellow] = [
  '#0072b2',
  '#e69f00',
  '#009e73',
  '#d55e00',
  '#cc79a7',
  '#56b4e9',
  '#f0e442',
];
export const ink = '#1c2430';
export const palette = [blue, red, green, purple, orange, sky, ink];
/** Paul Tol's light scheme, after a colour of bone, so that marks stand out on it. */
export const materialColours = [
  '#eee3cb',
  '#77aadd',
  '#ee8866',
  '#44bb99',
  '#ffaabb',
  '#bbcc33',
  '#99ddff',
  '#aaaaaa',
];
export const sequential = 'Viridis';
export const diverging = [
  '#053061', '#4393c3', '#d1e5f0', '#f7f7f7', '#fddbc7', '#d6604d', '#67001f'
].map((colour, i) => [[0, 0.22, 0.42, 0.5, 0.58, 0.78, 1][i], colour]);

export const width = 960;

/** Plotly reads some tags and entities in any text. */
export const plain = (text) =>
    text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export const axis = (title, more = {}) => ({
  title: {text: title, standoff: 6},
  showline: true,
  linecolor: '#8a94a1',
  gridcolor: '#edf0f3',
  ticks: 'outside',
  ticklen: 3,
  zeroline: false,
  exponentformat: 'power',
  automargin: true,
  ...more,
});

export const parameterAxis = ({name, unit}, more) => axis(
    plain(unit ? `${name} (${unit})` : name),
    {exponentformat: 'none', separatethousands: true, tickangle: 0, ...more});

export const colourbar = (title, more = {}) => ({
  title: {text: title, side: 'right'},
  thickness: 12,
  outlinewidth: 0,
  exponentformat: 'power',
  ...more,
});

const gap = {
  left: 76,
  right: 22,
  top: 26,
  bottom: 50
};

/**
 * Lays panels out in rows. Each has `traces`, the axes `x` and `y`, and may have a `title`
 * `shapes`, and the colour `bar` of a trace. `equal` keeps both axes to one scale. `right` leaves
 * room beside all panels, and `spare` beside each.
 */
export function panels(list, {across = 3, height = 230, right = 0, spare = 0, ...layout} = {}) {
  const cell = {x: (width - right) / across, y: height + gap.top + gap.bottom};
  const total = Math.ceil(list.length / across) * cell.y;
  const traces = [];
  Object.assign(layout, {height: total, annotations: [], shapes: [], images: []});
  list.forEach((panel, i) => {
    const n = i === 0 ? '' : i + 1;
    const [xref, yref] = [`x${n}`, `y${n}`];
    const [left, top] = [(i % across) * cell.x, total - Math.floor(i / across) * cell.y];
    const sideways = [left + gap.left, left + cell.x - gap.right - spare].map((x) => x / width);
    const upwards = [top - cell.y + gap.bottom, top - gap.top].map((y) => y / total);
    const fixed = {automargin: false, ...(panel.equal && {constrain: 'domain'})};
    layout[`xaxis${n}`] = {...panel.x, ...fixed, domain: sideways, anchor: yref};
    layout[`yaxis${n}`] = {...panel.y, ...fixed, domain: upwards, anchor: xref};
    if (panel.equal) layout[`yaxis${n}`].scaleanchor = xref;
    if (panel.bar) {
      const place = {
        lenmode: 'pixels',
        len: height,
        x: sideways[1] + 0.008,
        y: upwards[1],
        yanchor: 'top',
        xpad: 0,
        ypad: 0
      };
      Object.assign(panel.bar, place);
    }
    traces.push(...panel.traces.map((trace) => ({...trace, xaxis: xref, yaxis: yref})));
    for (const kind of ['shapes', 'images', 'annotations']) {
      for (const item of panel[kind] ?? [])
        layout[kind].push({...item, xref, yref: item.tall ? `${yref} domain` : yref});
    }
    if (!panel.title) return;
    layout.annotations.push({
      text: panel.title,
      showarrow: false,
      yanchor: 'bottom',
      yshift: 2,
      font: {size: 13},
      x: 0.5,
      xref: `${xref} domain`,
      y: 1,
      yref: `${yref} domain`,
    });
  });
  return {traces, layout};
}

/** A shape over a panel's whole height. */
export const band = (x0, x1, fillcolor) => ({
  type: 'rect',
  x0,
  x1,
  y0: 0,
  y1: 1,
  tall: true,
  fillcolor,
  line: {width: 0},
  layer: 'below',
});

const figures = [];

/** `describe` gives the traces and the layout, and is asked again when any of `inputs` changes. */
export function figure(name, caption, describe, ...inputs) {
  const plot = element('div', {className: 'plot'});
  const draw = () => {
    const {traces, layout} = describe();
    const look = {
      width,
      margin: {
        l: 0,
        r: 0,
        t: 0,
        b: 0,
        autoexpand: Boolean(layout.legend?.orientation ?? layout.margin)
      },
      font: {family: 'Arial, "Liberation Sans", "DejaVu Sans", sans-serif', size: 12, color: ink},
      colorway: palette,
      showlegend: false,
      hovermode: 'closest',
    };
    return Plotly.react(
        plot, traces, {...look, ...layout}, {displayModeBar: false, showTips: false});
  };
  figures.push(draw);
  for (const input of inputs)
    input.addEventListener(input.type === 'range' ? 'input' : 'change', draw);
  const save = (format, scale) => {
    const onclick = () => Plotly.downloadImage(
        plot, {format, scale, filename: name, width, height: plot.layout.height});
    return element('button', {onclick}, format.toUpperCase());
  };
  const words =
      element('figcaption', {}, element('span', {}, caption), save('svg', 1), save('png', 3));
  return element('figure', {id: `${name}-figure`}, plot, words);
}

/** One after the other, so that the answer shows at once. */
export async function drawAll() {
  for (const draw of figures) {
    await new Promise((resume) => setTimeout(resume));
    await draw();
  }
}
