/**
 * The controller: what an operator, a watch and the service can ask of it. Time, the gateway and AWS come in as ports,
 * so the simulation and `plan` run this very class.
 */

import type { Collection } from '../../admin-client/wire.js';
import { upstreamIdOf } from '../declarations/declaration.js';
import type { ControllerSettings } from '../declarations/settings.js';
import type { Address } from '../lib/address.js';
import { compareText } from '../lib/collections.js';
import { didYouMean } from '../lib/problems.js';
import type { Configuration } from '../model/configuration.js';
import { DECLARING_MS } from '../model/delays.js';
import type { Observer } from '../model/events.js';
import type { Roster } from '../model/history.js';
import { type Command, CommandError, type EvacuationOrder, type Operations } from '../model/operations.js';
import type { Copy } from '../model/ports.js';
import type { Receipt, Report } from '../model/report.js';
import type { ControllerStatus, Explanation, Overview, UpstreamStatus } from '../model/status.js';
import { readDocument } from '../planning/document.js';
import type { View } from '../sync/view.js';
import { explanationWithTraffic } from '../traffic/status.js';
import { instancesAt } from './addresses.js';
import { CatchUp } from './catch-up.js';
import { explain } from './explain.js';
import { type ControllerPorts, Parts } from './parts.js';
import { Reporter } from './reporter.js';
import { rosterOf } from './sightings.js';

export type { ControllerPorts };

export class Controller implements Operations {
  readonly #parts: Parts;
  readonly #catchUp: CatchUp;
  readonly #reporter: Reporter;

  constructor(settings: ControllerSettings, ports: ControllerPorts) {
    const observe: Observer = (event) => {
      ports.observe(event);
      this.#reporter.observe(event);
    };
    this.#parts = new Parts(settings, { ...ports, observe });
    this.#reporter = new Reporter(this.#parts);
    this.#catchUp = new CatchUp(this.#parts);
  }

  start(): void {
    this.#parts.start();
    this.#reporter.start();
  }

  /** Applies new settings, except for `owner`, which cannot change. */
  configure(settings: ControllerSettings): void {
    this.#parts.configure(settings);
  }

  /** Resolves when the writes in flight have been answered. The nodes stay in place. */
  stop(): Promise<void> {
    this.#reporter.stop();
    return this.#parts.stop();
  }

  /** The process around the controller has met a bug. */
  noteBug(): void {
    this.#reporter.observe({ kind: 'bug' });
  }

  /** etcd's watch says that a resource was written or deleted. */
  notice(hint: { readonly collection: Collection; readonly id: string; readonly revision: number }): void {
    const { collection, id, revision } = hint;
    if (collection === 'upstreams') this.#parts.reconciler.onHint(id, revision);
    else this.#parts.scanner.notice(collection, id);
  }

  setWatching(live: boolean): void {
    this.#parts.scanner.setWatching(live);
  }

  /** Gives `undefined` until the store has been listed. `isLooking` says that the plan still waits for a lookup. */
  views(): (View & { readonly isLooking: boolean })[] | undefined {
    if (!this.#parts.auditor.hasSucceeded) return undefined;
    return this.#parts.visible().map((view) => ({ ...view, isLooking: this.#parts.discovery.isLooking(view.id) }));
  }

  status(): ControllerStatus {
    return this.#reporter.status();
  }

  overviews(): Overview[] {
    return this.#byName().map((view) => this.#reporter.overviewOf(view));
  }

  upstreams(): UpstreamStatus[] {
    return this.#byName().map((view) => this.#reporter.upstreamOf(view));
  }

  upstream(name: string): UpstreamStatus {
    return this.#reporter.upstreamOf(this.#find(name));
  }

  instancesAt(address: Address, name?: string): string[] {
    const views = this.#parts.visible().filter((view) => name === undefined || view.name === name);
    return views.flatMap((view) => instancesAt(view, address));
  }

  rosters(): Roster[] {
    return this.#parts.visible().map(rosterOf);
  }

  async explain(name: string, instanceId?: string, { cached = false } = {}): Promise<Explanation> {
    const view = this.#find(name);
    const explanation = await explain(view, cached ? undefined : this.#parts.ports.cloud, instanceId);
    return explanationWithTraffic(explanation, view.id, this.#parts.traffic);
  }

  report(report: Report): Receipt {
    const receipt = this.#parts.traffic.take(report);
    if (this.#parts.settings.mode !== 'discovery') this.#parts.hints.hear(report);
    return receipt;
  }

  async scan(): Promise<void> {
    await this.#parts.ports.gateways?.catchUp();
    await this.#parts.scanner.scanNow();
    const problem = this.#parts.state === 'stopped' ? 'the controller is stopping' : this.#parts.scanner.error;
    if (problem !== undefined) throw new CommandError('not-ready', `cannot read declarations: ${problem}`);
  }

  catchUp(revision: string): Promise<string | undefined> {
    return this.#catchUp.to(revision);
  }

  async refresh(name?: string): Promise<void> {
    await this.scan();
    const only = name === undefined ? undefined : this.#find(name).id;
    await Promise.all([this.#parts.discovery.refresh(only), this.#parts.auditor.auditNow()]);
    const ids = only ? [only] : this.#parts.visible().map(({ id }) => id);
    for (const id of ids) this.#parts.reconciler.apply(id, (upstream) => upstream.resetBackoff());
    const isDone = (view: View | undefined): boolean =>
      !view ||
      !(
        view.plan?.reason === 'Pending' ||
        (view.readAt !== undefined && view.isDirty) ||
        view.isBusy ||
        this.#parts.discovery.isLooking(view.id)
      );
    await this.#parts.commands.confirm(() => ids.every((id) => isDone(this.#parts.reconciler.view(id))));
  }

  async command(name: string, command: Command): Promise<void> {
    const view = this.#find(name);
    const hasForgotten = command.kind === 'approve' && this.#parts.ports.gateways?.forget(view.name) === true;
    if (hasForgotten) await this.#parts.scanner.scanNow();
    return this.#parts.commands.run(view, command, hasForgotten);
  }

  async evacuate(order: EvacuationOrder): Promise<readonly string[]> {
    if (!this.#parts.auditor.hasSucceeded) throw new CommandError('not-ready', 'the upstreams have not been read yet');
    return this.#parts.commands.evacuate(order);
  }

  declare(configuration: Configuration): boolean {
    const { gateways } = this.#parts.ports;
    if (gateways) return gateways.hear(configuration);
    throw new CommandError('refused', 'this controller is in admin mode, so it reads declarations from the Admin API');
  }

  async recover(copies: readonly Copy[]): Promise<void> {
    const { auditor, reconciler, routing, ports } = this.#parts;
    if (!auditor.hasSucceeded) throw new CommandError('not-ready', 'the upstreams have not been read yet');
    // A gateway's declarations come by another call. Without them, a copy's draining nodes would not wait for the
    // floor.
    const areDeclared = (): boolean => copies.every(({ id }) => reconciler.view(id)?.claims.length);
    await this.#parts.commands.confirm(areDeclared, DECLARING_MS);
    for (const { id, name, value } of copies) {
      reconciler.onCopy(id, readDocument(value), ports.followers?.haveReturned() ?? true);
      routing.addName(id, name);
    }
  }

  #byName(): View[] {
    return this.#parts.visible().sort((a, b) => compareText(a.name, b.name));
  }

  #find(name: string): View {
    if (this.#parts.state === 'new') throw new CommandError('not-ready', 'the gateway has not been scanned yet');
    const visible = this.#parts.visible().sort((a, b) => Number(b.claims.length > 0) - Number(a.claims.length > 0));
    const found =
      visible.find(({ id, claims }) => id === upstreamIdOf(name) && claims.length > 0) ??
      visible.find((view) => view.name === name) ??
      visible.find(({ id }) => id === name);
    if (found) return found;
    const names = visible.map((view) => view.name);
    throw new CommandError('not-found', `no upstream is declared as "${name}"${didYouMean(name, names)}`);
  }
}
