/** The header in which a caller says who gives an order. It is only a claim, and an older controller ignores it. */
import { unescape as decode } from 'node:querystring';

export const OPERATOR_HEADER = 'x-operator';
const MAX_LENGTH = 64;

/** Percent-encoded, since a user's name need not be ASCII. */
export function writeOperator(name: string | undefined): string | undefined {
  return name && encodeURIComponent(shortened(name));
}

/** A name that is too long or badly encoded is no reason to refuse an order. */
export function readOperator(header: string | undefined): string | undefined {
  return shortened(decode(header ?? '')) || undefined;
}

/** It also drops what cannot be printed. */
function shortened(name: string): string {
  return [...name.replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, '').trim()].slice(0, MAX_LENGTH).join('');
}
