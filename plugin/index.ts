/** The library: run the controller inside your own process. The Admin API client is `apisix-ec2/admin-client`. */

export { type Service, type ServiceOptions, startService } from './app/service.js';
export { ConfigError, type ConfigProblem } from './config/error.js';
export type { DeclarationInput } from './declarations/schema.js';
export type { Log } from './lib/log.js';
export type { HistoryEvent, UpstreamStatus } from './model/status.js';
