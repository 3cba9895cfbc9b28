/** Prints how much memory the instances of one reply keep. It needs --expose-gc, and so a process of its own. */
import { setImmediate } from 'node:timers/promises';
import { listingXml } from '../../../examples/sandbox/aws/ec2.js';
import { Inventory } from '../../../examples/sandbox/aws/inventory.js';
import { readInstances } from '../../../plugin/adapters/aws/ec2.js';

async function usedBytes() {
  gc();
  await setImmediate();
  gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const inventory = new Inventory();
const machines = Array.from({ length: 4000 }, (_, n) =>
  inventory.launch({ tags: { Name: `orders & more, no. ${n}` } }),
);
let replyBytes = 0;
async function* body() {
  for (const piece of listingXml(machines)) {
    replyBytes += piece.length;
    yield Buffer.from(piece);
  }
}

const before = await usedBytes();
const { items } = await readInstances(body());
const retainedBytes = (await usedBytes()) - before;
console.log(JSON.stringify({ instances: items.size, replyBytes, retainedBytes }));
