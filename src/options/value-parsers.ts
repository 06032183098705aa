// Parsers and codecs for flag values that must follow the rules of Kubernetes or of X.509.

import { Failure } from '../common/failure.ts';
import { fieldAt, isObject, listAt, parseJson, stringAt } from '../common/json.ts';
import { KINDS, OWNER_KINDS, type OwnerKind, WORKLOAD_KINDS } from '../kube/kinds.ts';
import type { ObjectRef } from '../kube/objects.ts';
import { isValidSchedule } from '../kube/schedule.ts';
import { isValidSecretKey } from '../kube/secret-data.ts';
import { canonicalHost, formatHostPort, type HostPort, parseHostPort, parseServerUrl } from '../pki/hosts.ts';
import { LAYOUT_ANNOTATION } from '../secret/layout.ts';
import { LIVE_ANNOTATION } from '../secret/live-annotation.ts';
import type { TargetRef } from '../targets/selection.ts';
import { type FlagCodec, invalidValue, list, type Parser, single, validatedString } from './codecs.ts';

const DNS_LABEL = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?$/;
const LABEL_VALUE = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
/** The API server allows 256 KiB of annotations in total. The last KiB is reserved for those of webhook-certgen. */
const MAX_ANNOTATION_BYTES = 255 * 1024;
export const MAX_JSON_DEPTH = 32;
const IPV6_HINT = 'An IPv6 address needs brackets, as in [::1]:443.';

const isDnsSubdomain = (text: string): boolean =>
  text.length <= 253 && text.split('.').every((part) => DNS_LABEL.test(part));

export function dnsLabel(maxLength: number): Parser<string> {
  return validatedString(
    (text) => text.length <= maxLength && DNS_LABEL.test(text),
    'a valid name',
    `Use at most ${maxLength} lower-case letters, digits and "-".`,
  );
}
export const namespace = dnsLabel(63);
export const objectName = validatedString(
  isDnsSubdomain,
  'a Kubernetes name',
  'Use at most 253 lower-case letters, digits, "-" and ".".',
);
export const serviceName = validatedString(
  (text) => text.length <= 63 && DNS_LABEL.test(text),
  'a Service name',
  'Write the name without its namespace, and set the namespace with --namespace.',
);
const keyName = validatedString(isValidSecretKey, 'a valid Secret key', 'Use only letters, digits, "-", "_" and ".".');
/** Parses Secret keys that are separated by commas. The Secret gets a copy of the value under each key. */
export const keyNames: Parser<string[]> = (text, flag) => [
  ...new Set(text.split(',').map((name) => keyName(name.trim(), flag))),
];
export const secretType = validatedString(
  (text) => /^[\w./-]{1,253}$/.test(text),
  'a Secret type such as Opaque or kubernetes.io/tls',
);
export const image = validatedString(
  (text) => /^[\w[][\w.:/@\][-]*$/.test(text),
  'an image reference such as registry.example/webhook-certgen:1.0',
);

export const host: Parser<string> = (text, flag) => {
  const canonical = canonicalHost(text);
  if (!canonical)
    throw invalidValue(
      flag,
      text,
      'a DNS name or an IP address',
      'Write each host with no scheme or port, and separate the hosts with commas.',
    );
  return canonical;
};

export const hostPort: Parser<HostPort> = (text, flag) => {
  const address = parseHostPort(text.replace(/^https:\/\/(.*?)\/?$/, '$1'));
  if (!address) throw invalidValue(flag, text, 'in the form HOST:PORT', IPV6_HINT);
  return address;
};

/** An empty host means every address of the machine. */
export const listenAddress = single(
  '[HOST]:PORT',
  (text, flag): HostPort => {
    const hasHost = !text.startsWith(':');
    const address = parseHostPort(hasHost ? text : `localhost${text}`);
    if (!address) throw invalidValue(flag, text, 'in the form :PORT or HOST:PORT, such as :8080', IPV6_HINT);
    return hasHost ? address : { host: '', port: address.port };
  },
  formatHostPort,
);

export const probe: Parser<HostPort | 'auto' | 'none'> = (text, flag) =>
  (['auto', 'none'] as const).find((mode) => mode === text.toLowerCase()) ?? hostPort(text, flag);

/** Returns the address without any user and password. They are never sent, and must not appear in a message or a Job. */
export const server: Parser<string> = (text, flag) => {
  const address = text.replace(/^(\w+:\/\/)?[^/]*@/, '$1');
  if (parseServerUrl(text, true) && !text.includes('$(')) return address;
  throw invalidValue(flag, address.replace(/.*@/, ''), 'an address such as https://host:6443', IPV6_HINT);
};

/** Returns the codec of --label or --annotation. Each occurrence is one pair, since a value may contain commas. */
export function metadata(kind: 'label' | 'annotation'): FlagCodec<Record<string, string>> {
  return {
    placeholder: 'KEY=VALUE',
    read(rawValues, flag) {
      const pairs = rawValues
        .filter((text) => text.trim() !== '')
        .map((text) => {
          const equalsAt = text.indexOf('=');
          if (equalsAt < 0) throw invalidValue(flag, text, 'in the form key=value');
          return [text.slice(0, equalsAt).trim(), text.slice(equalsAt + 1)];
        });
      return checkMetadata(kind, Object.fromEntries(pairs), flag);
    },
    write: (values) => Object.entries(values).map(([key, value]) => `${key}=${value}`),
  };
}

/** Returns `values`, or throws if the API server would reject them or they would overwrite a reserved annotation. */
export function checkMetadata(
  kind: 'label' | 'annotation',
  values: Record<string, string>,
  flag: string,
): Record<string, string> {
  for (const [key, value] of Object.entries(values)) {
    // The API server checks an annotation's key in lower case, and a label's as it is.
    if (!isQualifiedName(kind === 'annotation' ? key.toLowerCase() : key))
      throw invalidValue(flag, key, `a valid ${kind} key`, 'Use a key such as team or example.com/team.');
    if (kind === 'annotation' && [LAYOUT_ANNOTATION, LIVE_ANNOTATION].includes(key))
      throw invalidValue(flag, key, 'allowed', 'webhook-certgen writes that annotation itself. Use another key.');
    if (kind === 'label' && value !== '' && !LABEL_VALUE.test(value))
      throw invalidValue(
        flag,
        value,
        'a valid label value',
        'Use at most 63 letters, digits, "-", "_" and ".". To set several labels, repeat the flag.',
      );
  }
  if (kind === 'annotation' && Buffer.byteLength(Object.entries(values).flat().join('')) > MAX_ANNOTATION_BYTES)
    throw new Failure(
      'usage',
      `${flag} values are larger than 255 KiB in total.`,
      'Shorten or remove some annotations.',
    );
  return values;
}

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf('/');
  return (slash < 0 || isDnsSubdomain(key.slice(0, slash))) && LABEL_VALUE.test(key.slice(slash + 1));
}

/** File names are not split like other lists, because they may contain commas. */
export const files: FlagCodec<string[]> = {
  placeholder: 'FILE',
  read: (rawValues) => [...new Set(rawValues.filter(Boolean))],
  write: (paths) => paths,
};

export type NamedTarget = Omit<TargetRef, 'kind'>;

export const targets: FlagCodec<NamedTarget[]> = list(
  (text, flag) => ({ name: objectName(text, flag) }),
  ({ name }) => name,
);

/** Each --crds takes either names, as in kubeshop's fork of kube-webhook-certgen, or one JSON object, as in KubeVela's. */
export const crds: FlagCodec<NamedTarget[]> = {
  placeholder: 'LIST',
  read: (rawValues, flag) =>
    rawValues.flatMap((text) =>
      text.trimStart().startsWith('{') ? parseCrdJson(text, flag) : targets.read([text], flag),
    ),
  write: (named) => [
    ...targets.write(named.filter(({ conversion }) => !conversion)),
    ...named.filter(({ conversion }) => conversion).map((crd) => JSON.stringify(crd)),
  ],
};

function parseCrdJson(text: string, flag: string): NamedTarget {
  const json = parseJson(text);
  const name = stringAt(json, 'name');
  const conversion = fieldAt(json, 'conversion') ?? undefined;
  if (!name || !isWithinDepth(json, MAX_JSON_DEPTH))
    throw invalidValue(flag, text, 'JSON of the form {"name": ..., "conversion": {...}}');
  if (conversion === undefined) return { name: objectName(name, flag) };
  if (isObject(conversion) && isCompleteConversion(conversion)) return { name: objectName(name, flag), conversion };
  throw invalidValue(
    flag,
    text,
    'a complete conversion',
    'Set the strategy to None or Webhook. Webhook also needs conversionReviewVersions, and a Service or a URL.',
  );
}

/** Returns true if objects and arrays are nested at most `maxDepth` levels deep in `value`. */
export function isWithinDepth(value: unknown, maxDepth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return maxDepth > 0 && Object.values(value).every((child) => isWithinDepth(child, maxDepth - 1));
}

/** Returns true if a CRD's `spec.conversion` has the fields that its strategy requires. */
function isCompleteConversion(conversion: unknown): boolean {
  const strategy = fieldAt(conversion, 'strategy');
  const webhook = fieldAt(conversion, 'webhook');
  if (strategy !== 'Webhook') return strategy === 'None' && !webhook;
  const hasService = DNS_LABEL.test(stringAt(webhook, 'clientConfig', 'service', 'name') ?? '');
  const hasUrl = Boolean(stringAt(webhook, 'clientConfig', 'url'));
  return (hasService || hasUrl) && listAt(webhook, 'conversionReviewVersions').length > 0;
}

export const NO_CA_SECRET = 'none';
export const caSecret: Parser<string> = (text, flag) => {
  const [first = '', second, ...rest] = text.split('/');
  if (rest.length > 0 || first === '' || second === '') throw invalidValue(flag, text, 'NAME or NAMESPACE/NAME');
  return second === undefined ? objectName(first, flag) : `${namespace(first, flag)}/${objectName(second, flag)}`;
};

export const NO_SCHEDULE = 'none';
export const schedule = validatedString(
  (text) => text === NO_SCHEDULE || isValidSchedule(text),
  'a cron schedule such as "17 3 * * *" or @daily, or none',
);

const KUBECTL_SHORT_NAMES: Record<OwnerKind, string> = {
  ServiceAccount: 'sa',
  Deployment: 'deploy',
  StatefulSet: 'sts',
  DaemonSet: 'ds',
};

/** Returns a parser for KIND/NAME, where the kind may have any spelling that kubectl accepts or prints. */
function kindAndName<K extends OwnerKind>(kinds: readonly K[]): Parser<{ kind: K; name: string }> {
  return (text, flag) => {
    const [, kindText = '', name] = /^(\w+)(?:\.apps)?\/(.+)$/i.exec(text) ?? [];
    const kind = kinds.find((candidate) =>
      [candidate.toLowerCase(), KINDS[candidate].resource, KUBECTL_SHORT_NAMES[candidate]].includes(
        kindText.toLowerCase(),
      ),
    );
    if (kind && name) return { kind, name: objectName(name, flag) };
    const forms = kinds.map((candidate) => `${candidate.toLowerCase()}/NAME`);
    throw invalidValue(flag, text, `${forms.slice(0, -1).join(', ')} or ${forms.at(-1)}`);
  };
}

/** Returns the object's name as kubectl takes it, such as deployment/app. */
export const kubectlName = ({ kind, name }: ObjectRef): string => `${kind.toLowerCase()}/${name}`;
export const owner = single('KIND/NAME', kindAndName(OWNER_KINDS), kubectlName);
export const workloads = list(kindAndName(WORKLOAD_KINDS), kubectlName);
