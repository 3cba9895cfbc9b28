/** Bundles plugin/ui into the files that the status server hands out at /ui/, with its libraries' licences. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const outdir = join(root, 'dist/plugin/ui/public');

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: [
    { in: 'plugin/ui/main.tsx', out: 'app' },
    { in: 'plugin/ui/style/index.css', out: 'app' },
  ],
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  metafile: true,
  banner: { js: '/*! Includes other software: see licenses.txt. */' },
});
cpSync(join(root, 'plugin/ui/static'), outdir, { recursive: true });

const libraries = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const licences = [...new Set(libraries)].map(
  (folder) => `${folder.replace(/.*node_modules\//, '')}\n\n${readFileSync(join(root, folder, 'LICENSE'), 'utf8')}`,
);
writeFileSync(join(outdir, 'licenses.txt'), licences.join('\n\n'));
