// Go holds every alternative name against a CA's constraints, not only the one that is called, and never the subject.
import type { Element } from './der-reader.ts';
import { type Extensions, isKnownName, NAME } from './extensions.ts';
import { addressOf } from './hosts.ts';

/** Go's limit, for names times constraints. */
export const MOST_COMPARISONS = 250_000;

export function isValidConstraint({ tag, content }: Element): boolean {
  if (tag === NAME.ip)
    return [8, 32].includes(content.length) && /^1*0*$/.test(bitsOf(content).slice(content.length * 4));
  if (tag === NAME.email) return isValidDomain(domainOfEmail(content).replace(/^\./, ''));
  return (tag !== NAME.dns && tag !== NAME.uri) || isValidDomain(content.replace(/^\./, ''));
}

/** The first of the names that the CA may not vouch for, fit to print. */
export function forbiddenName({ permitted, excluded }: Extensions, names: Element[]): string | undefined {
  const forbidden = names.find((name) => !isAllowed(name, permitted, excluded));
  if (!forbidden) return undefined;
  return JSON.stringify(forbidden.tag === NAME.ip ? addressOf(forbidden.content) : forbidden.content);
}

function isAllowed(name: Element, permitted: Element[], excluded: Element[]): boolean {
  if (!isKnownName(name)) return true;
  if (name.tag === NAME.dns && !isValidDomain(name.content)) return false;
  const ofItsKind = (constraints: Element[]): string[] =>
    constraints.filter(({ tag }) => tag === name.tag).map(({ content }) => content);
  if (ofItsKind(excluded).some((base) => isWithin(name, base) || wildcardReaches(name, base))) return false;
  // Permitting some names of one kind leaves the other kinds free.
  const bases = ofItsKind(permitted);
  return bases.length === 0 || bases.some((base) => isWithin(name, base));
}

function isWithin({ tag, content }: Element, base: string): boolean {
  if (tag === NAME.ip) return isInRange(content, base);
  if (tag === NAME.uri) return isInDomain(URL.canParse(content) ? new URL(content).hostname : '', base);
  if (tag === NAME.email) return base.includes('@') ? content === base : isInDomain(domainOfEmail(content), base);
  return isInDomain(content, base);
}

/** A base with a leading dot takes in only the names below it. */
function isInDomain(name: string, base: string): boolean {
  const suffix = base.toLowerCase();
  if (suffix === '' || suffix.startsWith('.')) return name.toLowerCase().endsWith(suffix);
  return `.${name.toLowerCase()}`.endsWith(`.${suffix}`);
}

/** Whether the name is a wildcard that could stand for the base. */
function wildcardReaches({ tag, content }: Element, base: string): boolean {
  return (
    tag === NAME.dns && content.startsWith('*.') && content.toLowerCase() === base.toLowerCase().replace(/^[^.]+/, '*')
  );
}

/** A range is an address and then its mask. */
function isInRange(address: string, range: string): boolean {
  if (range.length !== 2 * address.length) return false;
  return [...address].every((byte, index) => {
    const difference = byte.charCodeAt(0) ^ range.charCodeAt(index);
    return (difference & range.charCodeAt(address.length + index)) === 0;
  });
}

function isValidDomain(name: string): boolean {
  return name === '' || name.split('.').every((label) => /^[!-~]+$/.test(label));
}

function domainOfEmail(address: string): string {
  return address.slice(address.lastIndexOf('@') + 1);
}

function bitsOf(bytes: string): string {
  return [...bytes].map((byte) => byte.charCodeAt(0).toString(2).padStart(8, '0')).join('');
}
