/**
 * One GET. Health endpoints are often shell scripts, whose replies curl accepts and Node's strict parser refuses: bare
 * line feeds, odd headers, a wrong length. So we read only the status line, and pass over the headers.
 */
import type { Socket } from 'node:net';
import { headersOf } from '../../model/probe.js';
import { shownPath } from '../../model/secrets.js';
import type { Exchange } from './attempt.js';

/** The same limit as curl's. */
const MAX_HEADER_BYTES = 300 * 1024;
const STATUS_LINE = /^HTTP\/\d(?:\.\d)?[ \t]+(\d{3})(?!\d)/i;
const NOT_HTTP = { code: 'NOT_HTTP' };

export const askHttp: Exchange = async (socket, { host, port, check }) => {
  const { path, statuses, hostHeader = `${host}:${port}` } = check;
  const headers = [['Host', hostHeader], ...headersOf(check), ['Connection', 'close']];
  const lines = [`GET ${path} HTTP/1.1`, ...headers.map(([name, value]) => `${name}: ${value}`)];
  if (/\s/.test(path) || lines.some((line) => /[^ -~]/.test(line))) throw { code: 'ERR_INVALID_CHAR' };
  socket.write(`${lines.join('\r\n')}\r\n\r\n`);
  const status = await readStatus(socket);
  const passed = statuses?.includes(status) ?? (status >= 200 && status < 300);
  return passed ? undefined : `GET ${shownPath(path)} answered ${status}`;
};

/** Reads until the headers or the connection end. It keeps only the start of each line. */
function readStatus(socket: Socket): Promise<number> {
  return new Promise((resolve, reject) => {
    let status: number | undefined;
    let line = '';
    let bytes = 0;
    // Leaving a `for await` over the socket would make an error with a stack trace, which costs more than all of this.
    socket.on('data', (chunk: Buffer) => {
      const text = chunk.toString('latin1');
      for (let from = 0, to = 0; from < text.length; from = to) {
        to = text.indexOf('\n', from) + 1 || text.length;
        line = (line + text.slice(from, to)).slice(0, 64);
        if (status === undefined && !'HTTP/'.startsWith(line.slice(0, 5).toUpperCase())) return reject(NOT_HTTP);
        if (text[to - 1] !== '\n') break;
        if (status === undefined) {
          status = Number(STATUS_LINE.exec(line)?.[1]);
          if (Number.isNaN(status)) return reject(NOT_HTTP);
        } else if (line.trim() === '') {
          // The real reply follows an interim one, such as 103 Early Hints.
          if (status >= 200 || status === 101) return resolve(status);
          status = undefined;
        }
        line = '';
      }
      bytes += chunk.length;
      if (bytes > MAX_HEADER_BYTES) reject({ code: 'HEADERS_TOO_LARGE' });
    });
    socket.on('end', () => (status === undefined ? reject({ code: 'ECONNRESET' }) : resolve(status)));
  });
}
