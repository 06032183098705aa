// Measures a single `ensure` that has nothing to do, and so spends its time on probes.

import { expect, test } from 'vitest';
import { succeeds, words } from '../../test/support/cli.ts';
import { cluster, withNode } from '../../test/support/e2e.ts';
import { IMAGE } from '../../test/support/node/images.ts';
import { runPod } from '../../test/support/node/jobs.ts';
import { applyObjects } from '../../test/support/node/printed-jobs.ts';
import { readyPods, serverWorkload } from '../../test/support/node/servers.ts';
import { nodeSite } from '../../test/support/node/site.ts';
import { documentsOf } from '../../test/support/objects.ts';
import { until } from '../../test/support/process.ts';
import { BIN } from '../../test/support/tools.ts';
import { report } from '../loop.ts';
import { measure, print } from '../measure.ts';

const RUNS = 7;
/** Runs in a pod, and prints the median time of each list of arguments. The start of the pod is not part of that time. */
const TIMER = `
  const time = (args) => {
    const start = performance.now();
    require('node:child_process').execFileSync('/kube-webhook-certgen', args, { stdio: 'ignore' });
    return performance.now() - start;
  };
  const median = (args) => Array.from({ length: ${RUNS} }, () => time(args)).sort((a, b) => a - b)[${RUNS >> 1}];
  console.log(JSON.stringify(JSON.parse(process.argv[1]).map(median)));`;

withNode('ensure with nothing to do', () => {
  test.each([1, 50])('with %i server pods', { timeout: 0 }, async (replicas) => {
    const site = await nodeSite();
    await site.configure();
    await succeeds(site.run('ensure'));
    await cluster.create(serverWorkload(site.namespace, { replicas }));
    await until('the pods', async () => (await readyPods(site.namespace)).length === replicas, 600_000);
    await site.works();
    const args = words(`ensure -n ${site.namespace} --secret-name tls --validating-name ${site.namespace}`);
    const withoutProbes = [...args, '--probe=none'];

    const env = { KUBECONFIG: cluster.admin };
    const figures = await measure(RUNS, {
      '--probe=none': { args: [BIN, ...withoutProbes], env },
      'through port-forwards': { args: [BIN, ...args], env },
    });
    print(`ensure from outside the cluster, with ${replicas} pods`, figures);

    const printed = documentsOf((await succeeds(site.run(`manifests --image ${IMAGE}`))).stdout);
    await applyObjects(printed.slice(0, -1));
    const { spec } = printed.at(-1).spec.template;
    const container = {
      ...spec.containers[0],
      command: ['node', '--eval', TIMER],
      args: [JSON.stringify([withoutProbes, args])],
    };
    const [{ stdout }] = await runPod(site.namespace, { ...spec, containers: [container] });
    const [baseline, withProbes] = JSON.parse(stdout).map(Math.round);
    report(`ensure in a pod, with ${replicas} pods: ${withProbes} ms, and ${baseline} ms with --probe=none.`);
    expect.soft(withProbes / baseline).toBeLessThan(3);
  });
});
