// The parameters that each load gives alone, beside those of the joint fit.
import {result, run} from './data.js';
import {note, rounded, table} from './dom.js';

const quoted = (estimate) => (
    estimate ? `${rounded(estimate.value, estimate.std)} ± ${rounded(estimate.std, estimate.std)}` :
               '');

export function steps() {
  const loads = run.loads.filter((name) => result.loads?.[name]?.parameters);
  if (loads.length === 0) return [];
  const rows = run.parameters.map(
      ({name, unit}) =>
          [unit ? `${name} (${unit})` : name,
           ...loads.map((load) => quoted(result.loads[load].parameters[name])),
           result.parameters[name].identifiable ? quoted(result.parameters[name]) : '',
  ]);
  return [
    table(['Parameter', ...loads, 'All loads'], rows),
    note(
        'Each load is refitted alone, and shows the parameters that it fixes, with the standard ' +
        'errors of noise. The steps of an elastic test agree. A last step that is softer has yielded.'),
  ];
}
