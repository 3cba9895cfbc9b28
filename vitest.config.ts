import { defineConfig } from 'vitest/config';
import { LOOPBACK_AWS } from './test/support/environment.js';

/** Suites that wait in real seconds: for a lease, a browser, an install or a real gateway. */
const E2E = ['test/{e2e,page,gateway}/**/*.test.ts', 'test/unit/etcd/{client,election,watch}.test.ts'];

export default defineConfig({
  test: {
    // `npm test` runs the first, and `npm run test:e2e` the second. Every test file is in exactly one.
    projects: [
      { extends: true, test: { name: 'quick', include: ['test/**/*.test.ts'], exclude: E2E } },
      { extends: true, test: { name: 'e2e', include: E2E } },
    ],
    env: LOOPBACK_AWS,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 25 } },
    // Suites that share one real gateway must take turns.
    fileParallelism: process.env.APISIX_ADMIN_URL === undefined,
  },
});
