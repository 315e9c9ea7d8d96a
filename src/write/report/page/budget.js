// Each parameter's total error by its causes, and what would shrink the largest.
import {result, run} from './data.js';
import {element, note, number, table} from './dom.js';

const largestOf = (budget) => Object.keys(budget).reduce((a, b) => (budget[b] > budget[a] ? b : a));

export function budget() {
  const known = [
    ...Object.entries(result.parameters), ...Object.entries(result.combinations ?? {})
  ].filter(([, own]) => own.total_std > 0 && own.identifiable !== false);
  if (known.length === 0) return [];
  const causes = Object.keys(run.remedies);
  const rows = known.map(([name, {value, total_std, budget}]) => {
    const share = (std) => (std > 0 ? `${number(100 * std / Math.abs(value), 2)}%` : '');
    const cell = (cause) =>
        (cause === largestOf(budget) ? element('strong', {}, share(budget[cause])) :
                                       share(budget[cause]));
    return [name, share(total_std), ...causes.map(cell)];
  });
  const largest = new Set(known.map(([, own]) => largestOf(own.budget)));
  return [
    table(['Parameter', 'total', ...causes], rows),
    note('Standard errors as shares of the value. Their squares add up to that of the total.'),
    ...Array.from(
        largest,
        (cause) => element('p', {}, `Where “${cause}” is largest, ${run.remedies[cause]}.`)),
  ];
}
