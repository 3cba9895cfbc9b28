/** Instances of the stand-in EC2 that really answer, each at its own 127.x address, which takes Linux. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { startAws } from '../../../examples/sandbox/aws.js';
import { listen, shut } from '../../../examples/sandbox/gateway.js';
import { atEnd } from './run.js';

/** A backend answers with its instance's id, after `workMs`. */
export async function startFleet({ workMs = 0 } = {}) {
  const aws = await startAws();
  // Held on 127.0.0.1 for the whole run, so that no other program takes the port on every address.
  const reservation = createServer();
  const port = await listen(reservation);
  const backends = new Map();
  let requests = 0;
  atEnd(() => Promise.all([aws.close(), ...[reservation, ...backends.values()].map(shut)]));

  /** Until then, its port refuses connections. */
  async function boot(id) {
    const backend = createServer({ keepAliveTimeout: 0 }, (_request, response) => {
      requests += 1;
      if (workMs > 0) setTimeout(() => response.end(id), workMs);
      else response.end(id);
    });
    backends.set(id, backend);
    await once(backend.listen(port, aws.instance(id).privateIp), 'listening');
    return id;
  }

  return {
    aws,
    port,
    boot,
    /** How many the backends have had, probes included. */
    requests: () => requests,
    /** Gives the id of an instance that answers at once. */
    launch: (spec) => boot(aws.launch(spec).id),

    /** Cuts off the requests in flight, too. */
    async terminate(id) {
      await shut(backends.get(id));
      backends.delete(id);
      aws.terminate(id);
    },
  };
}
