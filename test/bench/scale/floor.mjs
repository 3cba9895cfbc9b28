/**
 * The least that a refresh can cost in Node: it sends the given requests over one connection, and drops the replies'
 * bytes unread. Prints the CPU seconds and bytes of each round but the first, which warms up.
 */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';

const { url, headers, bodies, rounds } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const samples = [];
while (samples.length <= rounds) {
  const before = process.cpuUsage();
  let bytes = 0;
  for (const body of bodies) {
    const [response] = await once(request(url, { method: 'POST', headers }).end(body), 'response');
    if (response.statusCode !== 200) throw new Error(`the stand-in answered ${response.statusCode}`);
    response.on('data', (chunk) => {
      bytes += chunk.length;
    });
    await once(response, 'end');
  }
  const { user, system } = process.cpuUsage(before);
  samples.push({ cpuSeconds: (user + system) / 1e6, bytes });
}
console.log(JSON.stringify(samples.slice(1)));
