/**
 * Reads keys, passwords and certificates from the files that a configuration names. No message quotes their contents.
 */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { resolve } from 'node:path';
import type { Path } from '../lib/problems.js';
import type { TlsSettings } from '../model/settings.js';
import type { Findings } from './findings.js';
import type { TlsInput } from './schema.js';
import type { ReadText } from './text.js';

export interface SecretSource {
  /** Relative paths start here, at the configuration file. */
  readonly folder: string;
  readonly read: ReadText;
  readonly findings: Findings;
}

/** Reads a secret from the field at `path`, or from the file that the matching `_file` key names. */
export function readSecret(
  source: SecretSource,
  path: Path,
  inline: string | undefined,
  file: string | undefined,
): string | undefined {
  if (file === undefined) return inline;
  const filePath = [...path.slice(0, -1), `${path.at(-1)}_file`];
  if (inline !== undefined) source.findings.fault(filePath, `cannot stand beside ${path.at(-1)}`);
  return readFile(source, filePath, file)?.trim() ?? '';
}

/**
 * The key is checked against the certificate here, so that a half-finished rotation is refused and the old pair stays
 * in use.
 */
export function readTls(source: SecretSource, path: Path, input: TlsInput = {}): TlsSettings {
  if ((input.cert_file === undefined) !== (input.key_file === undefined)) {
    source.findings.fault(path, 'give cert_file and key_file together');
  }
  const read = <T>(field: keyof TlsInput, expected: string, parse: (pem: string) => T) => {
    const file = input[field];
    const pem = file === undefined ? undefined : readFile(source, [...path, field], file);
    try {
      return pem === undefined ? undefined : { pem, parsed: parse(pem) };
    } catch {
      source.findings.lack([...path, field], `the file does not hold ${expected}`);
      return undefined;
    }
  };
  const ca = read('ca_file', 'whole PEM certificates', parseCertificates);
  const cert = read('cert_file', 'whole PEM certificates', parseCertificates);
  const key = read('key_file', 'an unencrypted PEM key', createPrivateKey);
  if (cert && key && !cert.parsed[0]?.checkPrivateKey(key.parsed)) {
    source.findings.lack([...path, 'key_file'], 'is not the key of the certificate in cert_file');
  }
  return { ...(ca && { ca: ca.pem }), ...(cert && { cert: cert.pem }), ...(key && { key: key.pem }) };
}

function parseCertificates(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? [pem];
  return blocks.map((block) => new X509Certificate(block));
}

/** The message leaves out the file's name, since a secret is easily pasted where its file belongs. */
function readFile({ folder, read, findings }: SecretSource, path: Path, file: string): string | undefined {
  const result = read(resolve(folder, file));
  if (result.ok && result.text.trim() !== '') return result.text;
  findings.lack(path, `the file ${result.ok ? 'is empty' : result.message}`);
  return undefined;
}
