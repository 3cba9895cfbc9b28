/** What a route of the status API is, and what it is given for each call. */
import type { z } from 'zod';
import type { HistoryReader } from '../model/history.js';
import type { Operations } from '../model/operations.js';
import type { Feed } from './feed.js';

export interface Call {
  readonly operations: Operations;
  readonly feed: Feed;
  readonly history: HistoryReader;
  /** Why the controller's file, as it is now, is not in effect. */
  readonly refusals?: (() => readonly string[]) | undefined;
  /** Resolves when any edit of the controller's file from before the call has been applied or refused. */
  reloaded(): Promise<void>;
  /** The upstream or instance that the path names, or else empty. */
  readonly name: string;
  /** The caller's address. */
  readonly from: string | undefined;
  /** Who the caller claims to be. */
  readonly by: string | undefined;
  /** etcd's revision, if the call came through the gateway's Admin API. */
  readonly revision: string | undefined;
}

export interface Route<Input extends z.ZodObject = z.ZodObject, Reply = unknown> {
  readonly id: string;
  readonly method: 'GET' | 'POST';
  /** `{name}` or `{instance}` stands for one segment. */
  readonly path: string;
  readonly summary: string;
  /** The weakest key that may make the call. The default is `read_key` for a GET, and `api_key` for a POST. */
  readonly key?: KeyName;
  readonly maxBodyBytes?: number;
  /** The query of a GET, or the JSON body of a POST. */
  readonly input: Input;
  readonly reply: z.ZodType<Reply>;
  answer(call: Call, input: z.output<Input>): NoInfer<Reply> | Promise<NoInfer<Reply>>;
}

/** Each key may do all that the ones before it may. */
export const KEY_NAMES = ['read_key', 'gateway_key', 'api_key'] as const;
export type KeyName = (typeof KEY_NAMES)[number];

/** Whether a call is an operator's order, which is logged, and needs the `api_key`. */
export function steers({ method, key }: Route): boolean {
  return method === 'POST' && key === undefined;
}

export const route = <Input extends z.ZodObject, Reply>(definition: Route<Input, Reply>): Route => definition;
