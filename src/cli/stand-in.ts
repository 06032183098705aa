// `ensure`, `status` and `manifests` for every Certificate of the manifests.
import type { Refusal } from '../certmanager/refusal.ts';
import { replaceCertificates } from '../commands/certificates.ts';
import { addJob } from '../commands/manifests.ts';
import type { Run } from '../rotation/run.ts';
import { type CommandContext, openBackend } from './backend.ts';
import { invocationOf, manifestsOptions, selectionOf } from './options.ts';
import { reportEach } from './report.ts';
import type { Result } from './result.ts';
import { flagsFor, honoursLifetime, type SecretRun } from './stand-in-flags.ts';
import { printed, write } from './write.ts';

export async function standIn(context: CommandContext): Promise<Result> {
  const { command, flags, typed } = context;
  const backend = await openBackend(context);
  const { manifests } = backend;
  const invocation = invocationOf(flags, typed, backend.namespace);
  const run = backend.runFor(invocation);
  if (!manifests?.heads().some(({ kind }) => kind === 'Certificate'))
    throw run.failure('usage', { type: 'no-certificates' });

  const overridden = { keyType: flags['key-type'] !== undefined, lifetime: !honoursLifetime(flags) };
  const { standIns, refusals } = await replaceCertificates(run, manifests, overridden);
  const refused = new Set(refusals.map(({ object }) => object));
  const secrets: SecretRun[] = [];
  for (const one of standIns.filter(({ certificate }) => !refused.has(certificate.name))) {
    const secret = flagsFor(command, one, typed, flags);
    if ('reason' in secret) refusals.push(secret);
    else secrets.push(secret);
  }
  failIfAny(run, refusals);
  if (secrets.length === 0) throw run.failure('usage', { type: 'no-certificates' });
  if (command === 'status')
    return reportEach(
      run,
      flags,
      invocation,
      secrets.map((secret) => secret.flags),
    );

  for (const { standIn, flags: own, typed: asTyped } of secrets) {
    const { certificate, callers } = standIn;
    const { namespace } = certificate.ref;
    if (!flags.schedule && !flags.validity)
      run.report({ type: 'never-renewed', certificate: certificate.name, duration: certificate.duration });
    if (command === 'manifests')
      refusals.push(...(await addJob(run, manifests, standIn, manifestsOptions(own, asTyped))));
    else
      await write(callers.length > 0 ? 'ensure' : 'create', run, backend, own, namespace, selectionOf(own, namespace));
  }
  failIfAny(run, refusals);
  // `manifests` passes --dry-run on to the Jobs.
  return printed(backend, run.dryRun && command !== 'manifests');
}

function failIfAny(run: Run, refusals: Refusal[]): void {
  if (refusals.length === 0) return;
  for (const refusal of refusals) run.report({ type: 'refused', refusal });
  throw run.failure('input', { type: 'needs-cert-manager', count: new Set(refusals.map(({ object }) => object)).size });
}
