import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, it } from 'vitest';

/** The full path of a program on the PATH, if it is there. */
export function findProgram(program) {
  const paths = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, program));
  return paths.find((path) => existsSync(path));
}

/** A suite that needs an outside program, such as etcd. Without it the suite is skipped by name, and in CI it fails. */
export function describeWith(program, name, suite) {
  if (findProgram(program)) return describe(name, suite);
  return describe(name, () => {
    it.skipIf(!process.env.CI)(`needs ${program} on the PATH`, () => {
      throw new Error(`${program} is not installed; .ci/run installs it`);
    });
  });
}
