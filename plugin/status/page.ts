/** The page's files. They hold no data, so they need no key; their policy lets them load and call nothing elsewhere. */
import { existsSync } from 'node:fs';
import { serveStatic } from '@hono/node-server/serve-static';
import type { Hono } from 'hono';
import { fail } from './replies.js';
import type { Env } from './view.js';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export function servePage(app: Hono<Env>, root: string): void {
  // The target is relative, so that it also works behind a proxy that adds a path prefix.
  for (const path of ['/', '/ui']) app.get(path, (c) => c.redirect('ui/'));
  app.get('/ui/*', async (c, next) => {
    if (!existsSync(root)) return fail(c, 'no-such-path', 'the page is not built; run: npm run build');
    c.header('content-security-policy', POLICY);
    c.header('referrer-policy', 'no-referrer');
    return serveStatic({ root, rewriteRequestPath: (path) => path.slice('/ui'.length) })(c, next);
  });
}
