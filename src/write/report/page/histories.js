// Reactions and energies over time.
import {columns, data, result, run} from './data.js';
import {element} from './dom.js';
import {axis, figure, panels, plain} from './plot.js';

const energies = 3;

function history(table, l) {
  const [x, ...values] = columns(table);
  const lines = values.map(
      (y, c) => ({x, y, name: plain(table.headings[c + 1]), mode: 'lines', line: {width: 1.4}}));
  const list = [
    {
      x: axis('t (s)'),
      y: axis('reaction (N)'),
      traces: lines.slice(0, -energies).filter(({y}) => y.some(Boolean))
    },
    {
      x: axis('t (s)'),
      y: axis('energy (N mm)'),
      traces: lines.slice(-energies).map((own) => ({...own, line: {width: 1.4, dash: 'dot'}}))
    },
  ];
  const thinned = x.length < result.loads[run.loads[l]].time.steps ?
      ` at ${x.length} of the steps, which can hide fast ringing` :
      '';
  return [
    element('h3', {}, run.loads[l]),
    figure(
        `history-${l + 1}`,
        `Reactions and energies${thinned}. The slices below are of the last step.`,
        () => panels(
            list,
            {across: 1, height: 190, right: 150, showlegend: true, legend: {x: 0.84, y: 0.95}})),
  ];
}

export const histories = () =>
    data.curves.histories.flatMap((table, l) => (table ? history(table, l) : []));
