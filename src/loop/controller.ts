// Looks after one Secret. It runs each pass, and turns the outcomes into log lines, Events, metrics and readiness.

import { groupBy } from '../common/collections.ts';
import { formatTime, MINUTE, SECOND } from '../common/time.ts';
import { PROBLEM_KINDS, type Problem, problemKey, problemText } from '../rotation/index.ts';
import type { CertificateTimes } from '../secret/deadlines.ts';
import type { Change, PassLog } from './pass-log.ts';

export interface Outcome {
  problems: Problem[];
  /** The time until the next renewal, promotion or drop is due. */
  nextWorkIn?: number | undefined;
  /** The times of the live certificate, as this pass or an earlier one saw it. */
  certificate?: CertificateTimes | undefined;
  /** How many wiped bundles this process has restored since it started. */
  repairCount: number;
}

export interface ControllerDependencies {
  /** The display name of the Secret. */
  secretName: string;
  pass(): Promise<Outcome>;
  /** Returns the time since the Unix epoch. */
  now(): number;
  log: PassLog;
  /** Takes the changes and the problems of each pass, to record them as Events. */
  onPass(changes: Change[], problems: Problem[]): void;
}

/** What the controller knows after its last pass. */
export interface ControllerStatus extends Outcome {
  /** When a pass last ended without the problem `pass-failed`. */
  lastSuccess: number | undefined;
  passCount: number;
  renewalCount: number;
}

/** A severe problem makes the pod not ready once this many passes in a row have had it. */
const PASSES_UNTIL_NOT_READY = 3;
/** After a severe problem, the next pass comes this soon. The pause doubles while the problem lasts. */
const FIRST_RETRY_PAUSE = 5 * SECOND;
const MAX_RETRY_PAUSE = MINUTE;

export class Controller {
  status: ControllerStatus = { problems: [], repairCount: 0, lastSuccess: undefined, passCount: 0, renewalCount: 0 };
  /** The number of passes in a row that had a severe problem. */
  #severePasses = 0;

  constructor(private readonly dependencies: ControllerDependencies) {}

  /** Returns the problems that make the pod not ready. A new pod is ready, so that it does not delay an install. */
  get blockingProblems(): Problem[] {
    return this.#severePasses >= PASSES_UNTIL_NOT_READY ? this.status.problems.filter(isSevere) : [];
  }

  /** Runs one pass. Returns the time until the next pass is needed, or undefined to wait for the interval. */
  async runNextPass(): Promise<number | undefined> {
    const { pass, now, log, onPass } = this.dependencies;
    const before = this.status;
    log.startPass(now());
    const outcome = await pass();
    const problems = outcome.problems.map((problem) => this.#withExpiry(problem, outcome.certificate));
    const hasFailed = problems.some(({ code }) => code === 'pass-failed');
    // A failed pass may not have got far enough to see the earlier problems, which must not look resolved.
    const unchecked = hasFailed
      ? disappearedProblems(before.problems, problems).filter(({ code }) => code !== 'pass-failed')
      : [];

    this.status = {
      ...outcome,
      problems: [...problems, ...unchecked],
      lastSuccess: hasFailed ? before.lastSuccess : now(),
      passCount: before.passCount + 1,
      renewalCount:
        before.renewalCount + log.changes.filter(({ verb }) => verb === 'promote' || verb === 'replace').length,
    };
    this.#severePasses = problems.some(isSevere) ? this.#severePasses + 1 : 0;

    for (const [key, sameKey] of groupBy(problems, problemKey))
      for (const [index, problem] of sameKey.entries())
        log[isSevere(problem) ? 'error' : 'warn'](problemText(problem), `${key} ${index}`);
    for (const { code, object } of disappearedProblems(before.problems, this.status.problems))
      log.info(`Recovered: the problem ${code} of ${object} is resolved.`);
    onPass(log.changes, problems);

    if (this.#severePasses === 0) return outcome.nextWorkIn;
    const retryPause = Math.min(FIRST_RETRY_PAUSE * 2 ** (this.#severePasses - 1), MAX_RETRY_PAUSE);
    return Math.min(retryPause, outcome.nextWorkIn ?? retryPause);
  }

  /** Says how much time there is to fix a problem that keeps the certificate from being renewed. */
  #withExpiry(problem: Problem, certificate: CertificateTimes | undefined): Problem {
    if (!certificate || (problem.code !== 'pass-failed' && problem.code !== 'renewal-overdue')) return problem;
    const expiry = formatTime(certificate.expires);
    if (problem.message.includes(expiry)) return problem;
    const message = `${problem.message} The live certificate in ${this.dependencies.secretName} expires at ${expiry}.`;
    return { ...problem, message };
  }
}

function isSevere({ code }: Problem): boolean {
  return PROBLEM_KINDS[code].isSevere;
}

/** Returns one problem for each code and object that `before` has and `after` does not. */
function disappearedProblems(before: Problem[], after: Problem[]): Problem[] {
  const remaining = new Set(after.map(problemKey));
  return [...groupBy(before, problemKey)].flatMap(([key, [problem]]) => (remaining.has(key) ? [] : problem));
}
