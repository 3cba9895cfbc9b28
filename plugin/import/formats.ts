/** Writes imported routes for the Admin API, or for ADC. */
import { Document, isScalar, visit } from 'yaml';
import type { JsonObject } from '../../admin-client/wire.js';
import { upstreamIdOf } from '../declarations/declaration.js';
import type { DeclarationInput } from '../declarations/schema.js';
import { groupBy } from '../lib/collections.js';
import type { Imported, Route } from './translate.js';

/** APISIX's limit on a route's description, in bytes. */
const MAX_DESCRIPTION = 256;

const declaring = (declaration: DeclarationInput): JsonObject => ({ 'ec2-upstream': declaration });
const shortened = (text: string): string => text.replace(/[^ -~]/g, '?').slice(0, MAX_DESCRIPTION);

function commonFields({ priority, match: { vars, filter_func }, declaration }: Route): JsonObject {
  return {
    priority,
    ...(vars.length > 0 && { vars }),
    ...(filter_func && { filter_func }),
    // A load balancer lets any forwarded request become a WebSocket.
    ...(declaration && { enable_websocket: true }),
  };
}

/** Gives self-contained routes. A stream route runs no plugin, so its declaration goes on a service. */
export function forAdminApi({ routes, streams }: Imported): JsonObject {
  const declarations = new Map(streams.map(({ declaration }) => [declaration.name, declaration]));
  return {
    routes: routes.map((route) => ({
      id: route.id,
      desc: shortened(route.description),
      uri: '/*',
      ...commonFields(route),
      plugins: route.declaration ? declaring(route.declaration) : route.plugins,
    })),
    ...(streams.length > 0 && {
      services: [...declarations].map(([id, declaration]) => ({ id, plugins: declaring(declaration) })),
      stream_routes: streams.map(({ id, port, declaration }) => ({
        id,
        server_port: port,
        upstream_id: upstreamIdOf(declaration.name),
      })),
    }),
  };
}

/** Gives one service for each declaration, and one more for the routes that the gateway answers by itself. */
export function forAdc(imported: Imported): string {
  if (imported.streams.length > 0) {
    return `# ADC cannot name an upstream on a stream route, so apply these through the Admin API.\n${yamlOf(forAdminApi(imported))}`;
  }
  const byService = groupBy(imported.routes, ({ declaration }) => declaration?.name ?? `${imported.name}.responses`);
  const services = [...byService].map(([name, routes]) => ({
    name,
    // ADC wants an upstream on every service.
    upstream: { nodes: [] },
    ...(routes[0]?.declaration && { plugins: declaring(routes[0].declaration) }),
    routes: routes.map((route) => ({
      name: route.id,
      description: shortened(route.description),
      uris: ['/*'],
      ...commonFields(route),
      ...(route.plugins && { plugins: route.plugins }),
    })),
  }));
  // ADC replaces `${NAME}` with a variable of its environment, unless a backslash stands before it.
  return yamlOf({ services }, (text) => text.replace(/\$\{\w+\}/g, '\\$&'));
}

/** Only plain words are left unquoted, so that every YAML parser reads the same. Expressions take one line each. */
function yamlOf(root: JsonObject, protect = (text: string): string => text): string {
  const document = new Document(root, (_key, value) => (typeof value === 'string' ? protect(value) : value), {
    aliasDuplicateObjects: false,
    compat: 'yaml-1.1',
  });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== 'string') return;
      // The terminal's escapes for unsafe characters keep their meaning only between double quotes.
      if (/[^\n -~]/.test(node.value)) node.type = 'QUOTE_DOUBLE';
      else if (!/^[\w./-]*$|\n/.test(node.value)) node.type = 'QUOTE_SINGLE';
    },
    Seq(_key, node) {
      node.flow = node.items.every(isScalar);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
