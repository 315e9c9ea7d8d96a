// Builds the report from the data in the page. Users' text only ever becomes text nodes, or goes
// through `plain` on its way to a plot.
import {agreement} from './agreement.js';
import {answer} from './answer.js';
import {budget} from './budget.js';
import {correlation} from './correlation.js';
import {element} from './dom.js';
import {histories} from './histories.js';
import {map} from './map.js';
import {drawAll} from './plot.js';
import {front, posterior} from './posterior.js';
import {provenance} from './provenance.js';
import {certainty, search} from './search.js';
import {slices} from './slices.js';
import {specimen} from './specimen.js';
import {steps} from './steps.js';
import {strains} from './strains.js';
import {surface} from './surface.js';
import {sweep} from './sweep.js';
import {tensor} from './tensor.js';

const parts = [
  ['Sweep', sweep],
  ['Apparent stiffness', tensor],
  ['Modulus map', map],
  ['Error budget', budget],
  ['Each load alone', steps],
  ['Two scans', correlation],
  ['Specimen', specimen],
  ['Surface', surface],
  ['Time histories', histories],
  ['Slices', slices],
  ['Measured against modelled', agreement],
  ['Strains', strains],
  ['How well the data fix the answer', certainty],
  ['Posterior', posterior],
  ['Pareto front', front],
  ['Search', search],
  ['To repeat this run', provenance],
];

const main = document.querySelector('main');
const contents = element('nav');
main.append(...answer(), contents);
for (const [title, build] of parts) {
  const children = build();
  if (children.length === 0) continue;
  main.append(element('section', {id: build.name}, element('h2', {}, title), ...children));
  contents.append(element('a', {href: `#${build.name}`}, title));
}
drawAll().then(() => (document.body.dataset.drawn = 'true'));
