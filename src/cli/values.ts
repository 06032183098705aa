// Flag values whose rules are Kubernetes' or a certificate's.
import { serverUrl } from '../backends/cluster/connection.ts';
import { Failure } from '../common/failure.ts';
import { at, isObject, listAt, parseJson, textAt } from '../common/json.ts';
import { KINDS, OWNER_KINDS, type OwnerKind, WORKLOAD_KINDS } from '../kube/kinds.ts';
import { nameOf } from '../kube/objects.ts';
import { isSchedule } from '../kube/schedule.ts';
import { isKeyName } from '../kube/secret-data.ts';
import type { WorkloadRef } from '../kube/workloads.ts';
import { type Address, canonicalHost, parseHostPort } from '../pki/hosts.ts';
import { LAYOUT_ANNOTATION } from '../secret/layout.ts';
import { LIVE_ANNOTATION } from '../secret/live-record.ts';
import type { TargetRef } from '../targets/selection.ts';
import { invalid, items, matching, type Parser, type Reader } from './readers.ts';

const LABEL = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?$/;
const LABEL_VALUE = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
/** The API server takes 256 KiB, and our own annotation needs room. */
const LARGEST_ANNOTATIONS = 255 * 1024;
export const DEEPEST_JSON = 32;

const isSubdomain = (text: string): boolean => text.length <= 253 && text.split('.').every((part) => LABEL.test(part));

export function dnsLabel(longest: number): Parser<string> {
  return matching(
    (text) => text.length <= longest && LABEL.test(text),
    `a name of at most ${longest} lower-case letters, digits and "-"`,
  );
}
export const objectName = matching(isSubdomain, 'a Kubernetes name: lower-case letters, digits, "-" and "."');
export const serviceName = matching(
  (text) => text.length <= 63 && LABEL.test(text),
  "a Service's name, without its namespace (that goes in --namespace)",
);
export const keyName = matching(isKeyName, 'a key of a Secret: letters, digits, "-", "_" and "."');
export const secretType = matching(
  (text) => /^[\w./-]{1,253}$/.test(text),
  'a type of Secret, such as Opaque or kubernetes.io/tls',
);
export const image = matching(
  (text) => /^[\w[][\w.:/@\][-]*$/.test(text),
  'an image, such as registry.example/webhook-certgen:1.0',
);

export const host: Parser<string> = (text, flag) => {
  const canonical = canonicalHost(text);
  if (!canonical)
    throw invalid(flag, text, 'a DNS name or an IP address (with no scheme or port, and commas between several)');
  return canonical;
};

export const hostPort: Parser<Address> = (text, flag) => {
  const address = parseHostPort(text.replace(/^https:\/\/(.*?)\/?$/, '$1'));
  if (!address) throw invalid(flag, text, 'HOST:PORT (with brackets around an IPv6 address)');
  return address;
};

export const probe: Parser<Address | 'auto'> = (text, flag) =>
  text.toLowerCase() === 'auto' ? 'auto' : hostPort(text, flag);

export const server: Parser<string> = (text, flag) => {
  if (serverUrl(text, true) && !text.includes('$(')) return text;
  throw invalid(
    flag,
    text.replace(/[^/]*@/, ''),
    'an address such as https://host:6443 (with brackets around an IPv6 address)',
  );
};

export function metadata(kind: 'label' | 'annotation'): Reader<Record<string, string>> {
  return (typed, flag) => {
    const entries = typed.filter((text) => text.trim() !== '').map((text) => metadataEntry(kind, text, flag));
    const values = Object.fromEntries(entries);
    if (kind === 'annotation' && Buffer.byteLength(Object.entries(values).flat().join('')) > LARGEST_ANNOTATIONS)
      throw new Failure('usage', `--${flag} adds up to over 255 KiB.`);
    return values;
  };
}

function metadataEntry(kind: 'label' | 'annotation', text: string, flag: string): [string, string] {
  const split = text.indexOf('=');
  const key = text.slice(0, Math.max(split, 0)).trim();
  const value = text.slice(split + 1);
  // The API server checks an annotation's key in lower case, and a label's as it is.
  if (!isQualifiedName(kind === 'annotation' ? key.toLowerCase() : key))
    throw invalid(flag, split < 0 ? text : key, 'key=value with a valid Kubernetes key');
  if (kind === 'annotation' && [LAYOUT_ANNOTATION, LIVE_ANNOTATION].includes(key))
    throw invalid(flag, key, 'free to use: webhook-certgen writes it');
  if (kind === 'label' && value !== '' && !LABEL_VALUE.test(value)) {
    throw invalid(
      flag,
      value,
      'a label\'s value: at most 63 letters, digits, "-", "_" and "." (repeat the flag for several labels)',
    );
  }
  return [key, value];
}

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf('/');
  return (slash < 0 || isSubdomain(key.slice(0, slash))) && LABEL_VALUE.test(key.slice(slash + 1));
}

/** Names, as in kubeshop's fork, or one JSON object for each flag, as in KubeVela's. */
export const crds: Reader<TargetRef[]> = (typed, flag) =>
  typed.flatMap((text): TargetRef[] => {
    const kind = 'CustomResourceDefinition';
    if (!text.trimStart().startsWith('{')) return items([text]).map((name) => ({ kind, name: objectName(name, flag) }));
    const json = parseJson(text);
    const name = textAt(json, 'name');
    const conversion = at(json, 'conversion') ?? undefined;
    if (!name || !isShallow(json, DEEPEST_JSON))
      throw invalid(flag, text, 'JSON of the form {"name": ..., "conversion": {...}}');
    if (conversion === undefined) return [{ kind, name: objectName(name, flag) }];
    if (!isObject(conversion) || !isComplete(conversion)) {
      throw invalid(
        flag,
        text,
        'a whole conversion: the strategy None, or Webhook with conversionReviewVersions and a Service or URL',
      );
    }
    return [{ kind, name: objectName(name, flag), conversion }];
  });

export function isShallow(value: unknown, levels: number): boolean {
  return (
    typeof value !== 'object' ||
    value === null ||
    (levels > 0 && Object.values(value).every((child) => isShallow(child, levels - 1)))
  );
}

function isComplete(conversion: unknown): boolean {
  const webhook = at(conversion, 'webhook');
  if (at(conversion, 'strategy') !== 'Webhook') return at(conversion, 'strategy') === 'None' && !webhook;
  const reachable =
    LABEL.test(textAt(webhook, 'clientConfig', 'service', 'name') ?? '') || textAt(webhook, 'clientConfig', 'url');
  return Boolean(reachable) && listAt(webhook, 'conversionReviewVersions').length > 0;
}

export const schedule = matching(isSchedule, 'a cron schedule, such as "17 3 * * *" or @daily');

const SHORT_NAMES: Record<OwnerKind, string> = {
  ServiceAccount: 'sa',
  Deployment: 'deploy',
  StatefulSet: 'sts',
  DaemonSet: 'ds',
};

/** KIND/NAME, with the kind in any spelling that kubectl takes or prints. */
function kindAndName<K extends OwnerKind>(kinds: readonly K[]): Parser<{ kind: K; name: string }> {
  return (text, flag) => {
    const [, word = '', name] = /^(\w+)(?:\.apps)?\/(.+)$/i.exec(text) ?? [];
    const kind = kinds.find((candidate) =>
      [candidate.toLowerCase(), KINDS[candidate].resource, SHORT_NAMES[candidate]].includes(word.toLowerCase()),
    );
    if (kind && name) return { kind, name: objectName(name, flag) };
    const forms = kinds.map((candidate) => `${candidate.toLowerCase()}/NAME`);
    throw invalid(flag, text, `${forms.slice(0, -1).join(', ')} or ${forms.at(-1)}`);
  };
}

export const owner = kindAndName(OWNER_KINDS);
const workload = kindAndName(WORKLOAD_KINDS);

export const workloads: Reader<Omit<WorkloadRef, 'namespace'>[]> = (typed, flag) => {
  const all = items(typed).map((text) => workload(text, flag));
  return [...new Map(all.map((ref) => [nameOf(ref), ref])).values()];
};
