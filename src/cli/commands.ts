// The table of commands, with the function that runs each and the opening of its help. Every command except `create`
// and `patch` is loaded on demand, so that its code does not slow the start of those two.

import type { CommandContext, CommandResult, LoopContext } from '../backends/workspace.ts';
import { create } from '../commands/create.ts';
import { patch } from '../commands/patch.ts';
import { VERSION } from '../common/text.ts';
import type { CommandName, OptionName } from '../options/flags.ts';

interface Command {
  summary: string;
  examples: string[];
  /** The flags that the help lists first. Each maps to a note on when it is required, which may be empty. */
  mainFlags: Partial<Record<OptionName, string>>;
  run(context: CommandContext): Promise<CommandResult>;
  /** Replaces `run` if --interval is set. */
  runAtInterval?(context: LoopContext): Promise<void>;
}

const EXAMPLE_SECRET = '-n app --secret-name app-tls';
const REQUIRED = 'Required.';
const REQUIRED_UNLESS_CERTIFICATES = 'Required, unless the manifests in -f have cert-manager Certificates.';
const TARGET_REQUIRED = 'Required, unless you set another target flag.';

export const COMMANDS: Record<CommandName, Command> = {
  create: {
    summary: 'Create a CA, a serving certificate and a key in a Secret. If a renewal is due, stage a new certificate.',
    examples: [
      `create ${EXAMPLE_SECRET} --host app.app.svc`,
      `create ${EXAMPLE_SECRET} --host app.app.svc --secret-type kubernetes.io/tls --validity 90d`,
    ],
    mainFlags: { secretName: REQUIRED, host: REQUIRED, namespace: '' },
    run: create,
  },
  patch: {
    summary: "Inject the Secret's CA bundle into targets: webhook configurations, APIServices and CRDs.",
    examples: [
      `patch ${EXAMPLE_SECRET} --webhook-name app --patch-mutating=false`,
      `patch ${EXAMPLE_SECRET} --validating-name app --promote`,
    ],
    mainFlags: { secretName: REQUIRED, validatingName: TARGET_REQUIRED, mutatingName: '', namespace: '' },
    run: patch,
  },
  ensure: {
    summary:
      'Run "create" and "patch" in one step, and complete any renewal. The hosts for the certificate are read from the targets.',
    examples: [
      `ensure ${EXAMPLE_SECRET} --validating-name app --validity 90d`,
      'ensure -f install.yaml --live | kubectl apply --server-side -f -',
    ],
    mainFlags: {
      secretName: REQUIRED_UNLESS_CERTIFICATES,
      validatingName: TARGET_REQUIRED,
      mutatingName: '',
      namespace: '',
      filename: '',
    },
    run: async (context) => (await import('../commands/ensure.ts')).ensure(context),
    runAtInterval: async (context) => (await import('../commands/ensure-loop.ts')).ensureAtInterval(context),
  },
  status: {
    summary: 'Check the certificates of all webhooks, selected targets or one Secret. This command is read-only.',
    examples: [
      'status --all --probe auto',
      'status --validating-name app --wait --timeout 5m',
      `status ${EXAMPLE_SECRET} --validating-name app --probe localhost:8443 -o json`,
    ],
    mainFlags: {
      all: 'Required, unless you set --secret-name or a target flag.',
      secretName: '',
      namespace: '',
      probe: '',
      wait: '',
    },
    run: async (context) => (await import('../commands/status.ts')).status(context),
    runAtInterval: async (context) => (await import('../commands/status-loop.ts')).statusAtInterval(context),
  },
  manifests: {
    summary: 'Print a Job, CronJob or Deployment that runs "ensure" in the cluster, with least-privilege RBAC.',
    examples: [
      `manifests ${EXAMPLE_SECRET} --validating-name app --image registry.example/webhook-certgen:1 --schedule @daily`,
      'manifests -f install.yaml --image registry.example/webhook-certgen:1',
    ],
    mainFlags: {
      image: REQUIRED,
      secretName: REQUIRED_UNLESS_CERTIFICATES,
      validatingName: TARGET_REQUIRED,
      namespace: '',
      schedule: '',
    },
    run: async (context) => (await import('../commands/manifests.ts')).manifests(context),
  },
  version: {
    summary: 'Print the version.',
    examples: ['version'],
    mainFlags: {},
    run: async () => ({ output: [`webhook-certgen ${VERSION}\n`] }),
  },
};
