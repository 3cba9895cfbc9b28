/** Pins a release: `npx tsx test/release/record.ts BUILT_CHECKOUT > test/release/VERSION.json`. */
import { resolve } from 'node:path';
import { surfaceOf } from './surface.js';

console.log(JSON.stringify(await surfaceOf(resolve(process.argv[2])), null, 2));
