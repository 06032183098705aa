// Parses a CronJob's schedule by the rules of robfig/cron, the library that the API server validates it with.

import { parseDuration } from '../common/time.ts';

interface CronField {
  min: number;
  max: number;
  names?: string[];
}

/** The fields of a schedule are minute, hour, day of month, month and day of week. */
const CRON_FIELDS: CronField[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { min: 0, max: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];
export const EVERY_PREFIX = '@every ';
const INT64_LIMIT = 2 ** 63;
const NANOSECONDS_PER_MILLISECOND = 1e6;

const MACROS: Record<string, string> = {
  '@yearly': '0 0 1 1 *',
  '@annually': '0 0 1 1 *',
  '@monthly': '0 0 1 * *',
  '@weekly': '0 0 * * 0',
  '@daily': '0 0 * * *',
  '@midnight': '0 0 * * *',
  '@hourly': '0 * * * *',
};

export function isValidSchedule(text: string): boolean {
  return text.startsWith(EVERY_PREFIX)
    ? isGoDuration(text.slice(EVERY_PREFIX.length))
    : expandSchedule(text) !== undefined;
}

/**
 * Returns the five fields of a schedule, or undefined if it is invalid. Each field is expanded to `*` or to a list of
 * numbers, because all cron libraries agree on what those mean.
 */
export function expandSchedule(schedule: string): string[] | undefined {
  const expression = schedule.startsWith('@') ? MACROS[schedule] : schedule;
  const fieldTexts = expression?.toLowerCase().match(/\P{White_Space}+/gu);
  if (fieldTexts?.length !== CRON_FIELDS.length) return undefined;
  const fields = CRON_FIELDS.map((field, index) => {
    const terms = fieldTexts[index]?.split(',').filter(Boolean) ?? [];
    const values = terms.flatMap((term) => expandTerm(term, field));
    if (values.includes(undefined)) return undefined;
    const hasWildcard = terms.some((term) => /^[*?](\/1)?$/.test(term));
    return hasWildcard ? '*' : values.join();
  });
  return fields.every((field) => field !== undefined) ? fields : undefined;
}

/**
 * Returns true if Go's time.ParseDuration accepts the text. Unlike our parser, it allows a minus sign, but no days or
 * years.
 */
function isGoDuration(text: string): boolean {
  const milliseconds = parseDuration(text.replace(/^-/, '+'));
  if (milliseconds === undefined || /[dy]/.test(text)) return false;
  return milliseconds * NANOSECONDS_PER_MILLISECOND < INT64_LIMIT;
}

/** Returns the values of a term such as "5", "mon-fri" or "0-30/10", or undefined if the term is invalid. */
function expandTerm(term: string, field: CronField): number[] | undefined {
  const [range = '', stepText, ...extraSteps] = term.split('/');
  const step = parseInteger(stepText ?? '1');
  if (extraSteps.length > 0 || !(step > 0 && step < INT64_LIMIT)) return undefined;

  const [first = '', last = stepText ? String(field.max) : first, ...extraBounds] = range.split('-');
  const isWildcard = first === '*' || first === '?';
  const from = isWildcard ? field.min : parseFieldValue(first, field);
  const to = isWildcard ? field.max : parseFieldValue(last, field);
  const isValidRange = extraBounds.length === 0 && field.min <= from && from <= to && to <= field.max;
  if (!isWildcard && !isValidRange) return undefined;
  return Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);
}

function parseFieldValue(word: string, { min, names = [] }: CronField): number {
  return names.includes(word) ? min + names.indexOf(word) : parseInteger(word);
}

function parseInteger(word: string): number {
  return /^\+?\d+$/.test(word) ? Number(word) : Number.NaN;
}
