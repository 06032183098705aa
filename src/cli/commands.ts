// Every command, once: its flags, and the examples that its help opens with.
import {
  COMMON,
  COVERAGE,
  type FlagName,
  IMMEDIATE,
  ISSUING,
  LIVE,
  namesOf,
  PUBLISHING,
  RENDERING,
  REPORTING,
  TARGETS,
} from './flags.ts';

interface Command {
  summary: string;
  flags: FlagName[];
  examples: string[];
}

const SECRET = '-n app --secret-name app-tls';

export const COMMANDS = {
  create: {
    summary: 'Make the Secret hold a good CA, serving certificate and key.',
    flags: namesOf(COVERAGE, ISSUING, IMMEDIATE, LIVE, COMMON),
    examples: [
      `create ${SECRET} --host app.app.svc`,
      `create ${SECRET} --host app.app.svc --secret-type kubernetes.io/tls --validity 90d`,
    ],
  },
  patch: {
    summary: "Put the Secret's CA bundle into the named targets.",
    flags: namesOf(TARGETS, PUBLISHING, LIVE, COMMON),
    examples: [
      `patch ${SECRET} --webhook-name app --patch-mutating=false`,
      `patch ${SECRET} --validating-name app --promote`,
    ],
  },
  ensure: {
    summary: 'Run create, then patch --promote, for the hosts that the targets call.',
    flags: namesOf(TARGETS, COVERAGE, ISSUING, PUBLISHING, LIVE, COMMON),
    examples: [
      `ensure ${SECRET} --validating-name app --validity 90d`,
      'ensure -f install.yaml --live | kubectl apply --server-side -f -',
    ],
  },
  status: {
    summary: 'Check one Secret with its targets and servers, or the whole cluster. Reads only.',
    flags: namesOf(TARGETS, COVERAGE, REPORTING, COMMON),
    examples: [
      'status --all',
      `status ${SECRET} --validating-name app`,
      `status ${SECRET} --validating-name app --probe localhost:8443 -o json`,
    ],
  },
  manifests: {
    summary: 'Print least-privilege RBAC and the Job or CronJob that runs ensure.',
    flags: namesOf(RENDERING, TARGETS, COVERAGE, ISSUING, PUBLISHING, COMMON),
    examples: [
      `manifests ${SECRET} --validating-name app --image registry.example/webhook-certgen:1 --schedule @daily`,
      'manifests -f install.yaml --image registry.example/webhook-certgen:1',
    ],
  },
  version: { summary: 'Print the version.', flags: namesOf(COMMON), examples: ['version'] },
} satisfies Record<string, Command>;

export type CommandName = keyof typeof COMMANDS;
