/**
 * `npm start`: the real controller, between stand-ins for AWS and APISIX, all on loopback. It reads none of the
 * caller's AWS or APISIX settings, and ends by itself. With `--stay` it plays a lively fleet until it is stopped.
 */
import { startService } from '../../plugin/app/service.js';
import { messageOf, silentLog } from '../../plugin/lib/log.js';
import { startAws } from './aws.js';
import { Fleet } from './fleet.js';
import { startGateway } from './gateway.js';
import { Lively, livelySettings } from './lively.js';
import { tour } from './tour.js';

const options = process.argv.slice(2);
const stay = options.includes('--stay');
if (options.length > Number(stay)) {
  console.error('usage: npm start [-- --stay]');
  process.exit(2);
}

const aws = await startAws();
const gateway = await startGateway();
const fleet = new Fleet(aws);

// The AWS SDK reads the process's own environment, so it is not enough to hand the controller another one.
for (const name of Object.keys(process.env)) {
  if (/^(AWS|APISIX)_|_PROXY$/i.test(name) && !name.endsWith('_WARNING_DISABLED')) delete process.env[name];
}
Object.assign(process.env, aws.env, { APISIX_ADMIN_URL: gateway.adminUrl, APISIX_ADMIN_KEY: gateway.key });

process.on('SIGINT', () => process.exit(130));
const queueUrl = aws.createQueue();
const gatewayKey = 'sandbox-gateway-key';
const forTour = { launch: { hooks: [{ name: 'launch' }] } };
const config = {
  refresh_interval: '1s',
  listen: '127.0.0.1:0',
  gateway_key: gatewayKey,
  ...(stay ? livelySettings(queueUrl) : forTour),
};

console.log(`apisix-ec2 sandbox

This is a sandbox. The controller is the real one; EC2 and APISIX are stand-ins on 127.0.0.1 that speak the real
protocols. Your own AWS account and gateway are not used. EC2 is listed every second here, and every 30 s by default.`);

const service = await startService({ config, env: process.env, log: silentLog });
gateway.reportTo(service.statusUrl, gatewayKey);
const sandbox = { aws, gateway, fleet, statusUrl: service.statusUrl };
try {
  if (stay) {
    await import('../../scripts/build-page.js');
    console.log(`
Five services take requests, deploy, fall sick, drain and leave a zone, over and over. Ctrl-C ends it.

  Page: ${service.statusUrl}/ui/
  Key:  ${gateway.key}

The commands work too:

  export APISIX_EC2_URL=${service.statusUrl} APISIX_EC2_API_KEY=${gateway.key}
  npx tsx plugin/cli/main.ts status`);
    await new Lively(sandbox, queueUrl).play();
  }
  await tour(sandbox);
  console.log(`
The sandbox is done. \`npm start -- --stay\` keeps one running, and shows it on a page.
To run against your own gateway and AWS account (docs/guide.md):

  npm run build
  APISIX_ADMIN_URL=http://127.0.0.1:9180 APISIX_ADMIN_KEY=... node dist/plugin/cli/main.js run`);
} catch (error) {
  console.error(`\nThe sandbox failed: ${messageOf(error)}`);
  // The rest of a lively fleet would play on.
  process.exit(1);
} finally {
  await service.stop();
  await Promise.all([aws.close(), gateway.close(), fleet.close()]);
}
