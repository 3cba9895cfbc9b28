/** Files of the installed package. Node finds its root by name, so this works from both the sources and the build. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const manifest = createRequire(import.meta.url).resolve('apisix-ec2/package.json');

export const LUA_DIRECTORY = join(dirname(manifest), 'plugin', 'lua');
export const PAGE_DIRECTORY = join(dirname(manifest), 'dist', 'plugin', 'ui', 'public');
export const VERSION = String(JSON.parse(readFileSync(manifest, 'utf8')).version);
