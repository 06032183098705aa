// Short scenarios that each break a promise if one rule of `ensure` is taken out. To add one, paste the shrunk
// counterexample of a failed search.

import { DAY, type SetUp, type SimulatedEvent } from './scenarios.ts';

const NEVER_RELOADS = { reloads: false };
const RESTARTED = { reloads: false, restart: true };
const LOOP = { runners: ['loop'] } satisfies Partial<SetUp>;
const TWO_WORKLOADS = { reloads: false, dropAfter: 0, age: 0.7, second: 'second workload' } satisfies Partial<SetUp>;
const ONLY_FIRST_RELOADS: SimulatedEvent[] = [['wait', 0], ['restart the first server'], ['wait', 0.001]];

// biome-ignore format: One scenario on each line is easier to compare.
export const REGRESSIONS: [string, Partial<SetUp>, SimulatedEvent[]][] = [
  // The judgement
  ['a server never reloads, and each run renews', { ...NEVER_RELOADS, window: 0.9 }, [['wait', 0.7], ['wait', 0.7]]],
  ['a server never reloads under a loop with a long window', { ...NEVER_RELOADS, ...LOOP, window: 2 / 3 }, [['wait', 0.7], ['wait', 0.7]]],
  ['the Service is renamed, and the server does not reload', { ...NEVER_RELOADS, ...LOOP }, [['rename the Service']]],
  ['everything is emptied while the loop restarts', { ...NEVER_RELOADS, ...LOOP }, [['empty the Secret'], ['wipe', 'a'], ['wipe', 'b'], ['restart the loop']]],
  ['a rollout stays paused for several lifetimes, and the server is hidden', RESTARTED, [['toggle pause'], ['toggle hidden'], ['wait', 0.7], ['wait', 0.7], ['wait', 0.7]]],
  ['new pods never become ready, each run restarts them, and the server is hidden', { ...RESTARTED, window: 0.9 }, [['toggle a bad image'], ['toggle hidden'], ['wait', 0.7], ['wait', 0.7]]],
  ['--adopt was forgotten', { secret: 'abandoned' }, [['toggle hidden'], ['wait', 0.7], ['wait', 0.4]]],
  ['a target is left out until the renewal goes ahead without it', {}, [['select', 'only a'], ['wait', 0.7], ['wait', 0.4]]],

  // The checks before a promotion
  ['a first run leaves out a target shortly before the expiry', { lifetime: 365 * DAY, age: 0.93 }, [['select', 'only a']]],
  ['a target may not be patched', { age: 0.7 }, [['deny', 'updating b']]],
  ['a name is mistyped, and the targets cannot be listed', { age: 0.7 }, [['deny', 'listing targets'], ['select', 'a mistyped name']]],
  ['the selected target has no webhooks, and the targets cannot be listed', { age: 0.7 }, [['deny', 'listing targets'], ['select', 'a target without webhooks']]],
  ['a target is restored during --settle', { age: 0.7 }, [['during --settle', ['restore', 'a', 1]]]],
  ['the staged certificate has expired', {}, [['stage by hand'], ['jump', 0.3], ['promote by hand']]],
  ['the staged certificate is for a wrong host', {}, [['stage for a wrong host'], ['promote by hand']]],
  ['pods call each other', { clientAuth: true, age: 0.7 }, []],
  ['pods call each other, and the staged certificate is due by the next run', { clientAuth: true, window: 0.9, cronPeriod: 0.43 }, [['wait', 0.7], ['wait', 0.7]]],
  ['another controller keeps editing a target', {}, [['toggle edits'], ['wait', 0.7]]],

  // The checks before a drop
  ['a server does not reload before the drop', { ...NEVER_RELOADS, dropAfter: 0, age: 0.7 }, [['wait', 0.2]]],
  ['the clock is set back before the drop', { ...NEVER_RELOADS, ...LOOP, dropAfter: 0 }, [['wait', 0], ['jump', -10], ['run the CronJob']]],
  ['a server is hidden from the drop', { ...NEVER_RELOADS, dropAfter: 0, age: 0.7 }, [['toggle hidden'], ['wait', 0.2]]],
  ['the Service is missing when the drop is due', { ...NEVER_RELOADS, dropAfter: 0, age: 0.7 }, [['wait', 0], ['toggle the Service'], ['run the CronJob']]],
  ['old pods have crashed during a paused rollout', { ...RESTARTED, dropAfter: 0, age: 0.7 }, [['toggle pause'], ['wait', 0], ['toggle crash'], ['run the CronJob']]],
  ['the server of an unselected target has not reloaded', TWO_WORKLOADS, [...ONLY_FIRST_RELOADS, ['select', 'only a'], ['run the CronJob']]],
  ['a name is mistyped at the drop, and the targets cannot be listed', TWO_WORKLOADS, [...ONLY_FIRST_RELOADS, ['deny', 'listing targets'], ['select', 'a mistyped name'], ['run the CronJob']]],
  ['no entry is selected at the drop, and the targets cannot be listed', TWO_WORKLOADS, [['wait', 0], ['deny', 'listing targets'], ['select', 'a target without webhooks'], ['run the CronJob']]],

  // The user's own CA
  ['the CA is replaced under a server that never reloads', { ...NEVER_RELOADS, ...LOOP, ownCa: true }, [['replace the CA', 'at once'], ['wait', 0.4], ['wait', 0.7]]],
  ['each run renews under the same CA, and the server never reloads', { ...NEVER_RELOADS, ownCa: true, window: 0.9 }, [['wait', 0.7], ['wait', 0.7]]],
  ['an expired Secret is restored after the CA is replaced', { ...LOOP, ownCa: true }, [['wait', 0.7], ['replace the CA', 'at once'], ['jump', 0.3], ['restore the Secret', 1]]],
  ['the old root leaves ca.crt after the Secret was recreated', { ...NEVER_RELOADS, ownCa: true }, [['replace the CA', 'keeping the old root'], ['delete the Secret'], ['wait', 0], ['replace the CA', 'keeping the old root'], ['run the CronJob']]],
  ['a target is added late, after the Secret was lost and the CA replaced', { ...NEVER_RELOADS, window: 0.9, ownCa: true, secret: 'kube-webhook-certgen' }, [['run the CronJob'], ['add a target'], ['delete the Secret'], ['wait', 0.7], ['replace the CA', 'at once'], ['wait', 0.1]]],
  ['the Secret is deleted just after the move to the CA', { ownCa: true, secret: 'kube-webhook-certgen' }, [['wait', 0], ['delete the Secret']]],

  // Lost and restored objects
  ['the Secret and then a target are restored', { ...NEVER_RELOADS, ...LOOP, age: 0.7 }, [['wait', 0], ['restart the servers'], ['wait', 0.05], ['restore the Secret', 1], ['wait', 0], ['restore', 'a', 0.7]]],
  ['a Secret with tls.crt is deleted', { ...RESTARTED, tlsKeys: true }, [['delete the Secret']]],
  ['a Secret with tls.crt is deleted, and every bundle is wiped', { tlsKeys: true }, [['wipe', 'a'], ['wipe', 'b'], ['delete the Secret']]],
  ["another tool's Secret is deleted", { ...LOOP, secret: 'managed' }, [['wait', 0], ['delete the Secret']]],
  ['the Secret is lost, and the target of its second Service is left out', { ...RESTARTED, second: 'second Service' }, [['empty the Secret'], ['select', 'only a']]],
  ["the same happens to kube-webhook-certgen's Secret", { ...RESTARTED, secret: 'kube-webhook-certgen', second: 'second Service' }, [['empty the Secret'], ['select', 'only a']]],
  ["the same happens under the user's CA", { ...RESTARTED, ownCa: true, second: 'second Service' }, [['delete the Secret'], ['select', 'only a']]],
  ['the same happens while the CA is replaced', { ...RESTARTED, ownCa: true, second: 'second Service' }, [['empty the Secret'], ['select', 'only a'], ['replace the CA', 'at once']]],
  ['the same happens while the first Service is missing', { ...RESTARTED, ownCa: true, second: 'second Service' }, [['toggle the Service'], ['delete the Secret'], ['select', 'only a']]],
  ['an expired backup from the middle of a renewal is restored, and a target is left out', { ...LOOP, restart: true, age: 0.7 }, [['wait', 0.4], ['select', 'only a'], ['restore the Secret', 0.4]]],
  ['a recreated Secret lacks a host, and is immutable', { ...RESTARTED, second: 'second workload' }, [['delete', 'b'], ['deny', 'listing targets'], ['delete the Secret'], ['wait', 0], ['restore', 'b', 0.4], ['toggle immutable'], ['wait', 0.2]]],
  ["the same happens under the user's CA, while a target is left out", { ...RESTARTED, ownCa: true, second: 'second workload' }, [['delete the Secret'], ['select', 'only a'], ['run the CronJob'], ['toggle immutable'], ['select', 'every target'], ['run the CronJob']]],
  ['a recreated client certificate lacks the host of a second workload', { ...RESTARTED, clientAuth: true, second: 'second workload' }, [['delete the Secret'], ['select', 'only a']]],
  ['an expired Secret is restored while a target cannot be read', { ...LOOP, restart: true }, [['wait', 0.7], ['wait', 0.4], ['restore the Secret', 1], ['deny', 'reading b']]],
];
