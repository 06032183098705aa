// What mends a finding of `status --all`. Most Secrets are other tools', so taking one over is never advised.

import type { Finding } from '../inspect/findings.ts';
import type { Survey } from '../inspect/rows.ts';
import type { Judged } from '../inspect/survey.ts';
import type { CommandName, Options } from '../options/flags.ts';
import { commandLine } from '../options/options.ts';
import { trusts } from '../pki/trust.ts';
import { isOurs } from '../secret/state.ts';
import type { Remedies } from './findings.ts';
import { serviceRemedy } from './remedies.ts';

export function surveyRemedies(given: Options, { rows }: Survey): Remedies {
  const sources = new Map<Finding, Judged>();
  for (const judged of rows.flatMap(({ entries }) => entries))
    for (const finding of judged.findings) sources.set(finding, judged);

  return (finding) => {
    const { remedy } = finding;
    const judged = sources.get(finding);
    if (judged && (remedy === 'patch' || remedy === 'renew' || remedy === 'renew-now'))
      return certificateRemedy(given, judged, remedy);
    return serviceRemedy(finding, judged?.entry.service?.namespace);
  };
}

function certificateRemedy(
  given: Options,
  { entry, claim, secret }: Judged,
  remedy: 'patch' | 'renew' | 'renew-now',
): string {
  if (remedy === 'patch' && claim)
    return `It is left to ${claim.injector}: check that it runs, and the annotation ${claim.annotation}.`;
  if (!secret || !entry.service)
    return remedy === 'patch'
      ? 'Run again whatever is to write this caBundle.'
      : 'Have whatever made the certificate renew it.';

  const { name, namespace } = secret.secret.metadata;
  const options = { ...given, namespace, secretName: name, service: [entry.service.name] };
  const run = (command: CommandName, ...more: string[]): string => commandLine(options, command, ...more);
  if (remedy === 'patch' && trusts(secret.bundle.cas, secret.live.chain, secret.live.chain[0]?.notBefore ?? 0))
    return `Run: ${run('patch')}`;
  if (isOurs(secret))
    return `Run this, and have the server reload: ${run('ensure', ...(remedy === 'renew-now' ? ['--renew'] : []))}`;
  return remedy === 'patch'
    ? `Put the CA that signed ${secret.name} into the caBundle, or have its maker do so.`
    : `Have the maker of ${secret.name} issue a new certificate.`;
}
