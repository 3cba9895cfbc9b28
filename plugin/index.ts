/**
 * The library: run the controller inside your own process, and validate or plan a change. The clients of a running
 * controller and of the Admin API are `apisix-ec2/client` and `apisix-ec2/admin-client`.
 */

export { type PlanOptions, type PlanResult, plan } from './app/plan.js';
export { type Service, type ServiceOptions, startService } from './app/service.js';
export { type FileVerdict, type Validation, validate } from './app/validate.js';
export { ConfigError, type ConfigProblem } from './config/error.js';
export type { DeclarationInput } from './declarations/schema.js';
export type { Log } from './lib/log.js';
export type { HistoryEvent } from './model/history.js';
export type { Preview, UpstreamStatus } from './model/status.js';
