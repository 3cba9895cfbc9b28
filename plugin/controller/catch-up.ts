/**
 * Brings the views up to date for a status that is asked for through the Admin API. The gateway tells etcd's revision,
 * and a scan that begins afterwards sees every write up to it. The same revision again needs no scan, so polling a
 * gateway at rest costs it nothing.
 */

import { sleep } from '../lib/clock.js';
import { CATCH_UP_MS, CHECK_MS } from '../model/delays.js';
import type { Parts } from './parts.js';

export class CatchUp {
  readonly #parts: Parts;
  #latest: { readonly revision: string; isScanned: boolean } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Gives why the views may still be of earlier declarations, or `undefined` if they are not. */
  async to(revision: string): Promise<string | undefined> {
    const { scanner, reconciler, ports } = this.#parts;
    const deadline = ports.clock.now() + CATCH_UP_MS;
    const until = async (isDone: () => boolean): Promise<boolean> => {
      while (!isDone() && ports.clock.now() < deadline) await sleep(ports.clock, CHECK_MS);
      return isDone();
    };
    const scan = this.#scanFor(revision);
    if (!(await until(() => scan.isScanned))) {
      return `the controller has not read the latest declarations yet${scanner.error ? ` (${scanner.error})` : ''}`;
    }
    // A view has its new declaration a moment before it has a plan for it.
    const unplanned = reconciler.views.filter(({ plan, isDirty }) => plan && isDirty);
    const isPlanned = await until(() =>
      unplanned.every(({ id, plan }) => {
        const view = reconciler.view(id);
        return view?.plan !== plan || !view?.isDirty || view.trouble !== undefined;
      }),
    );
    return isPlanned ? undefined : 'the controller has not planned the latest declarations yet';
  }

  /** Revisions are only compared for equality, since a restore of etcd takes them back. */
  #scanFor(revision: string): { readonly isScanned: boolean } {
    if (this.#latest?.revision === revision) return this.#latest;
    const { scanner } = this.#parts;
    const scan = { revision, isScanned: false };
    this.#latest = scan;
    void scanner.scanNow().then(() => {
      scan.isScanned = scanner.error === undefined && this.#parts.state !== 'stopped';
      if (!scan.isScanned && this.#latest === scan) this.#latest = undefined;
    });
    return scan;
  }
}
