import { beforeAll, describe } from 'vitest';
import { cluster, withCluster } from './e2e.ts';
import { lacking } from './tools.ts';

/** As `withCluster`, with the real kube-controller-manager beside the API server. */
export function withControllers(title: string, body: () => void): void {
  withCluster(title, () => {
    describe.skipIf(lacking('kube-controller-manager'))('with the controllers', () => {
      beforeAll(() => cluster.startControllers());
      body();
    });
  });
}
