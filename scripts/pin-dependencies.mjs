// Writes the lock's version of every runtime package into package.json. An install from a tarball or a git URL reads
// neither a lock nor a shrinkwrap, but it does reuse what package.json asks for wherever an inner range allows that.
// Indirect packages go under optionalDependencies, only so that `dependencies` stays the list of what we import.
import { execSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';

const read = (path) => JSON.parse(readFileSync(path, 'utf8'));
const { optionalDependencies: _oldPins, devDependencies, ...rest } = read('package.json');

function install(command, manifest) {
  writeFileSync('package.json', `${JSON.stringify({ ...manifest, devDependencies }, null, 2)}\n`);
  execSync(`npm ${command} --package-lock-only --ignore-scripts`, { stdio: 'inherit' });
}

install('dedupe', rest);
const [dependencies, optionalDependencies] = [{}, {}];
for (const [path, { version, dev, devOptional }] of Object.entries(read('package-lock.json').packages)) {
  if (path === '' || dev || devOptional) continue;
  const name = path.replace('node_modules/', '');
  if (name.includes('node_modules/'))
    throw new Error(`${path} is a second version of its package, so it cannot be pinned`);
  (name in rest.dependencies ? dependencies : optionalDependencies)[name] = version;
}
install('install', { ...rest, dependencies, optionalDependencies });
