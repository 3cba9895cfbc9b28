/** Turns whatever the SDK throws into a `CloudError` that names the cause, on one line and without secrets. */
import { z } from 'zod';
import { CloudError } from '../../model/cloud.js';
import type { CloudReason } from '../../model/reasons.js';

/** An error that AWS itself answered with. */
export class AwsError extends CloudError {
  readonly code: string;

  constructor(reason: CloudReason, message: string, code: string) {
    super(reason, message, { invalid: INVALID.test(code) });
    this.code = code;
  }
}

/** A failure that the host's proxy, or the authorities that it trusts, may explain. */
export class RouteError extends CloudError {
  readonly setting: 'proxy' | 'authority';

  constructor(setting: RouteError['setting'], message: string, reason: CloudReason = 'DiscoveryError') {
    super(reason, message);
    this.setting = setting;
  }
}

/**
 * AWS fails a whole call if it does not know one of the instance ids, and names those ids only in the error's message.
 */
export class UnknownInstances extends CloudError {
  readonly ids: ReadonlySet<string>;

  constructor(message: string, words: string) {
    super('DiscoveryError', message, { invalid: true });
    this.ids = new Set(words.match(/\bi-[\w-]+/g));
  }
}

const failureSchema = z.object({ message: z.string(), code: z.string().catch('') });

/** A connection failed, and the message says to where. The SDK decides from `code` whether to retry. */
export class NetworkError extends Error {
  readonly code: string;
  readonly setting: RouteError['setting'] | undefined;

  constructor(thrown: unknown, host: string, proxy: string | undefined) {
    const { message, code } = failureSchema.catch({ message: String(thrown), code: '' }).parse(thrown);
    const reset = /^(ECONNRESET|UND_ERR_(SOCKET|PRX_CONN|RES_CONTENT_LENGTH_MISMATCH))$/.test(code);
    const untrusted = /CERT|SIGNATURE/.test(code);
    const words = (reset ? 'the connection was reset' : message || code)
      .replace(/^(Connect|Headers) Timeout Error.*/, 'connecting timed out')
      .replace(/^Proxy response \((\d+)\).*/, 'it answered HTTP $1')
      .replace(/.*407\)?$/, 'it answered HTTP 407, so it wants another user and password')
      .replace(/.*:SSL routines:[^:]*:([^:]*).*/s, 'TLS failed: $1');
    const hint = untrusted ? '. If a private authority signs for it, name that in AWS_CA_BUNDLE' : '';
    super(`no answer from ${host}${proxy ? ` through ${proxy}` : ''}: ${words}${hint}`);
    this.code = reset || code.endsWith('_TIMEOUT') ? 'ECONNRESET' : code;
    this.setting = untrusted ? 'authority' : proxy ? 'proxy' : undefined;
  }
}

/** A reply that is not a whole answer to what was asked. */
export class BadReply extends Error {}

const BAD_KEYS =
  /^(AuthFailure|RequestExpired|ExpiredToken|InvalidClientTokenId|InvalidAccessKeyId|InvalidSecurity|UnrecognizedClient|SignatureDoesNotMatch|InvalidSignature|IncompleteSignature|MissingAuthenticationToken)/;
const DENIED = /^(UnauthorizedOperation|AccessDenied|KmsAccessDenied|KMS\.AccessDenied|OptInRequired|Blocked)/;
const INVALID = /^(Invalid(Param|Filter|Character|Query)|FilterLimit|MissingParameter|Malformed|Validation)/;
const THROTTLED = /^(RequestLimitExceeded|Throttling|RequestThrottled|SlowDown)/;

const thrownSchema = z.object({
  name: z.string(),
  message: z.string(),
  $fault: z.string().optional(),
  $metadata: z.object({ httpStatusCode: z.number().optional() }).optional(),
});

interface Cause {
  /** AWS's code, if AWS answered. */
  readonly code: string | undefined;
  readonly throttled: boolean;
  readonly words: string;
}

function causeOf(error: unknown, secrets: readonly string[]): Cause {
  const thrown = thrownSchema.safeParse(error).data;
  const status = thrown?.$metadata?.httpStatusCode;
  const code = thrown?.$fault !== undefined && !thrown.name.startsWith('Unknown') ? thrown.name : undefined;
  let words = thrown?.message || String(error);
  if (code !== undefined) words = `${code}: ${words}`;
  else if (status !== undefined) words = `HTTP ${status}, with a body that is not AWS's`;
  else if (error instanceof BadReply) words = `the reply ${words}`;
  // What follows is the command line and its output, either of which may hold a secret.
  else if (words.startsWith('Command failed')) words = "the profile's credential_process failed";
  for (const secret of secrets) words = words.replaceAll(secret, '[hidden]');
  // After its first line, a signature error quotes the whole request, session token and all.
  words = words.replace(/(\n| Encoded authorization failure message).*/s, '').replace(/\p{C}/gu, ' ');
  return { code, throttled: status === 429 || THROTTLED.test(code ?? ''), words: words.slice(0, 400) };
}

/** The SDK's error is not kept as a `cause`, since loggers print causes and it may quote a secret. */
export function callError(error: unknown, action: string, where: string, secrets: readonly string[]): CloudError {
  if (error instanceof CloudError) return error;
  const { code = '', throttled, words } = causeOf(error, secrets);
  if (throttled) return new AwsError('Throttled', `AWS throttled ${action} ${where} (${words})`, code);
  if (BAD_KEYS.test(code)) {
    return new AwsError('CredentialError', `AWS refused the keys for ${action} ${where} (${words})`, code);
  }
  if (DENIED.test(code)) {
    const hint = /kms/i.test(words) ? ". Allow kms:Decrypt on the queue's key" : '';
    return new AwsError('AuthorizationError', `${action} is not allowed ${where} (${words})${hint}`, code);
  }
  const message = `${action} failed ${where}: ${words}`;
  if (error instanceof NetworkError && error.setting) return new RouteError(error.setting, message);
  if (code.startsWith('InvalidInstanceID.')) return new UnknownInstances(message, String(error));
  return new AwsError('DiscoveryError', message, code);
}

/** `what` says what we tried to do, such as "assume ROLE for credentials payments". */
export function credentialError(error: unknown, what: string, secrets: readonly string[]): CloudError {
  if (error instanceof CloudError) return error;
  const { code, throttled, words } = causeOf(error, secrets);
  const hint =
    code === 'AccessDenied'
      ? ". Check sts:AssumeRole, sts:TagSession under EKS Pod Identity, the role's trust policy and the external id"
      : '';
  const message = `could not ${what}: ${words}${hint}`;
  if (error instanceof NetworkError && error.setting) return new RouteError(error.setting, message, 'CredentialError');
  return new CloudError(throttled ? 'Throttled' : 'CredentialError', message);
}
