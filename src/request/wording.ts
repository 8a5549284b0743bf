import type { Dialect } from '../protocol/dialect.ts'
import { generates } from '../protocol/dialects/index.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import type { Server } from '../providers/provider.ts'
import { deepMerge, type JsonObject } from '../support/json.ts'
import type { Request } from '../workload/request.ts'
import type { Plan } from './plan.ts'

/** A plan, with what its workload says of all its calls. */
export type CallPlan = Plan & {
  /** The cache stays on under `'miss'`, and one prefix sets this measurement's prompts apart from any other's. */
  sharesPrefix?: boolean
  /** A row's token cap is a length to reach. */
  fillsCaps?: boolean
}

/** The server as it is on another route than its chat, where no system prompt applies. */
export function onRoute(server: Server, dialect: Dialect | undefined): Server {
  if (!dialect) return server
  const cacheSwitch = generates(dialect) ? server.cacheSwitch : undefined
  const extraBody = dialect.provider === server.dialect.provider ? server.extraBody : undefined
  return { ...server, dialect, cacheSwitch, extraBody, builtInSystem: null, preamble: undefined }
}

/** A request in the server's format, before the cache prefix and the server's refusals are applied. */
export function wordRequest(plan: CallPlan, server: Server, request: Request, apiPath: string): WireCall {
  const { model, contextLength, temperature, seed, promptCache, sharesPrefix, given } = plan
  const { dialect, extraBody, cacheSwitch, fillsCap } = server
  const ask = {
    model,
    system: request.system ?? plan.system,
    input: request.input,
    texts: plan.input === undefined ? undefined : [plan.input].flat(),
    maxTokens: Math.min(request.maxTokens ?? plan.maxTokens, given.maxTokens ?? Infinity),
    contextLength,
    temperature: temperature ?? undefined,
    seed: seed ?? undefined,
  }
  const { body, ...address } = dialect.build(ask, apiPath)
  const own: JsonObject = {
    ...body,
    ...extraBody,
    ...cacheSwitch?.(promptCache === 'allow' || sharesPrefix === true),
    ...(plan.fillsCaps && dialect.kind === 'generation' && fillsCap),
  }
  // A server that is sent both caps refuses the request.
  if (plan.body?.max_completion_tokens) own.max_tokens = undefined
  return { ...address, body: deepMerge(own, plan.body ?? {}) }
}
