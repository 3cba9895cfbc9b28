/** The two requests that we make of S3. Both are conditional, and a condition that fails is an answer, not an error. */
import { text as readText } from 'node:stream/consumers';
import type { Request } from './connection.js';
import { BadReply } from './errors.js';
import { sdk } from './sdk.js';
import type { Head } from './sockets.js';

export interface ObjectAddress {
  readonly Bucket: string;
  readonly Key: string;
}

export interface S3Object {
  readonly etag: string;
  readonly text: string;
}

/** Gives `unchanged` if the object still has `etag`, and `undefined` if there is no such object. */
export function getObject(address: ObjectAddress, etag?: string): Request<S3Object | 'unchanged' | undefined> {
  const command = new (sdk.s3().GetObjectCommand)({ ...address, IfNoneMatch: etag });
  return {
    action: 's3:GetObject',
    answers: etag === undefined ? [404] : [304, 404],
    send: (clients, options) => clients.s3.send(command, options),
    async read(body, head) {
      const text = await readText(body);
      if (head.statusCode === 304) return 'unchanged';
      return isMissing(head, text) ? undefined : { etag: etagOf(head), text };
    },
  };
}

/**
 * Replaces the object that has `etag`, or without one creates it. Gives the new ETag, or `undefined` if S3 holds
 * something else. That may be this very write, if the SDK sent it again after a lost reply.
 */
export function putObject(address: ObjectAddress, text: string, etag: string | undefined): Request<string | undefined> {
  const condition = etag === undefined ? { IfNoneMatch: '*' } : { IfMatch: etag };
  const input = { ...address, ...condition, Body: text, ContentType: 'application/json' };
  const command = new (sdk.s3().PutObjectCommand)(input);
  return {
    action: 's3:PutObject',
    answers: [404, 409, 412],
    send: (clients, options) => clients.s3.send(command, options),
    read: async (body, head) =>
      isMissing(head, await readText(body)) || head.statusCode >= 300 ? undefined : etagOf(head),
  };
}

/** Only S3's own error code shows that an object is absent. Trusting any other 404 would make the state look lost. */
function isMissing({ statusCode }: Head, text: string): boolean {
  if (statusCode !== 404) return false;
  if (text.includes('<Code>NoSuchKey</Code>')) return true;
  throw new BadReply(text.includes('NoSuchBucket') ? 'says that there is no such bucket' : "is a 404 that is not S3's");
}

function etagOf({ headers }: Head): string {
  if (typeof headers.etag !== 'string') throw new BadReply('is not one that S3 gives');
  return headers.etag;
}
