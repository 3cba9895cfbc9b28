/** `apisix-ec2/client`: a typed client of a running controller. It loads neither the controller nor the AWS SDK. */

export type { Found, HistoryEvent, Series, Story } from '../model/history.js';
export type { ControllerStatus, Explanation, NodeStatus, Overview, Suspect, UpstreamStatus } from '../model/status.js';
export { type ClientOptions, ControllerClient } from './client.js';
export { ControllerError } from './error.js';
export type { WaitOptions } from './wait.js';
