// A CronJob's schedule, by the rules of robfig/cron, which the API server validates it with.
import { parseDuration } from '../common/time.ts';

interface Field {
  least: number;
  most: number;
  names?: string[];
}

const FIELDS: Field[] = [
  { least: 0, most: 59 },
  { least: 0, most: 23 },
  { least: 1, most: 31 },
  { least: 1, most: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { least: 0, most: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];
const EVERY = '@every ';
const INT64_LIMIT = 2 ** 63;
const NANOSECONDS_PER_MILLISECOND = 1e6;

export function isSchedule(text: string): boolean {
  if (text.startsWith(EVERY)) return isGoDuration(text.slice(EVERY.length));
  if (/^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$/.test(text)) return true;
  const lists = text.toLowerCase().match(/\P{White_Space}+/gu) ?? [];
  if (lists.length !== FIELDS.length) return false;
  return FIELDS.every((field, index) => lists[index]?.split(',').every((term) => term === '' || isTerm(term, field)));
}

/** Go has a minus sign, and no days or years. */
function isGoDuration(text: string): boolean {
  const milliseconds = parseDuration(text.replace(/^-/, '+'));
  if (milliseconds === undefined || /[dy]/.test(text)) return false;
  return milliseconds * NANOSECONDS_PER_MILLISECOND < INT64_LIMIT;
}

/** Such as "5", "mon-fri" or "0-30/10". */
function isTerm(term: string, field: Field): boolean {
  const [range = '', step = '1', ...moreSteps] = term.split('/');
  if (moreSteps.length > 0 || !(integerOf(step) > 0 && integerOf(step) < INT64_LIMIT)) return false;
  const [first = '', last = first, ...moreEnds] = range.split('-');
  if (first === '*' || first === '?') return true;
  const from = numberOf(first, field);
  const to = numberOf(last, field);
  return moreEnds.length === 0 && field.least <= from && from <= to && to <= field.most;
}

function numberOf(word: string, { least, names = [] }: Field): number {
  return names.includes(word) ? least + names.indexOf(word) : integerOf(word);
}

function integerOf(word: string): number {
  return /^\+?\d+$/.test(word) ? Number(word) : Number.NaN;
}
