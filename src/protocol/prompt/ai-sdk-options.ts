// The AI Gateway takes the AI SDK's call options, and translates them for the model's provider. So does this file, far
// enough for the rules about prompts, caches and settings to apply unchanged.

import { asList, asObject, asText, type JsonObject, withoutUndefined } from '../../support/json.ts'
import { toSnakeCase } from '../../support/text.ts'
import { isSystemTurn } from './request-parts.ts'

const MODEL_MAKERS = ['openai', 'anthropic', 'google', 'xai']

/** The gateway's options that hold credentials, or only label a request. */
const LABELS = /^(byok|tags|idempotency_key|quota_entity_id)$/

const withSnakeCaseKeys = (object: unknown): JsonObject =>
  Object.fromEntries(Object.entries(asObject(object)).map(([key, value]) => [toSnakeCase(key), value]))

function readMarkers({ providerOptions }: JsonObject): JsonObject {
  const { anthropic, openai } = asObject(providerOptions)
  const { cache_control, defer_loading } = withSnakeCaseKeys(anthropic)
  const { prompt_cache_breakpoint, image_detail: detail } = withSnakeCaseKeys(openai)
  return withoutUndefined({ cache_control, defer_loading, prompt_cache_breakpoint, detail })
}

function translatePart(value: unknown): JsonObject {
  const part = asObject(value)
  const { type, text, toolCallId: id, toolName: name, input, data, url, mediaType } = part
  const own = { type, ...readMarkers(part) }
  if (type === 'tool-result') {
    const output = asObject(part.output)
    const result = output.value ?? output.reason
    const content = output.type === 'content' ? translateContent(result) : (asText(result) ?? JSON.stringify(result))
    return { ...own, ...readMarkers(output), id, name, content }
  }
  // From version 7 of the SDK, a file's data is wrapped in an object.
  const file = { data, url, ...asObject(data) } as JsonObject
  const source = asText(file.data) ?? asText(file.url) ?? JSON.stringify(file.reference ?? part.fileId)
  if (source) return { ...own, inlineData: { mimeType: mediaType ?? type, data: source } }
  return withoutUndefined({ ...own, text: text ?? file.text, id, name, input })
}

const translateContent = (content: unknown) => (Array.isArray(content) ? content.map(translatePart) : content)

function translateTool(value: unknown): JsonObject {
  const { providerOptions, inputSchema, id, args, ...tool } = asObject(value)
  // A hosted tool's id is its provider and its type, as in `openai.web_search`.
  if (typeof id === 'string') return { ...withSnakeCaseKeys(args), type: id.replace(/^(?!gateway\.)\w+\./, '') }
  return { ...tool, parameters: inputSchema, ...readMarkers({ providerOptions }) }
}

/** Options for another maker's models have no effect. The gateway's own options override a provider's. */
function readProviderOptions(model: string | null, { gateway, ...byProvider }: JsonObject): JsonObject {
  const applying = Object.keys(byProvider).filter(
    (name) => !MODEL_MAKERS.includes(name) || model?.startsWith(`${name}/`),
  )
  const all = [...applying.map((name) => byProvider[name]), gateway].map(withSnakeCaseKeys)
  return Object.fromEntries(all.flatMap(Object.entries).filter(([name]) => !LABELS.test(name)))
}

/** `headers` is left out, because it holds the SDK's version and may hold a key. */
export function translateCallOptions(model: string | null, stream: boolean, body: JsonObject): JsonObject {
  const { prompt, tools, toolChoice, responseFormat, reasoning, providerOptions, headers, ...rest } = body
  const { caching, thinking_config, media_resolution, disable_parallel_tool_use, ...options } = readProviderOptions(
    model,
    asObject(providerOptions),
  )
  const automatic = caching === 'auto' && model?.includes('claude') && { cache_control: { type: 'ephemeral' } }
  const messages = asList(prompt)
    .map(asObject)
    .map((turn, i, all) => ({
      role: turn.role,
      content: translateContent(turn.content),
      ...(isSystemTurn(turn) && !isSystemTurn(all[i + 1]) && automatic),
      ...readMarkers(turn),
    }))
  const { type: choice, toolName } = asObject(toolChoice)
  return withoutUndefined({
    ...rest,
    model,
    stream,
    messages: prompt && messages,
    tools: tools && asList(tools).map(translateTool),
    tool_choice: toolName ? { type: choice, name: toolName } : choice === 'auto' ? undefined : choice,
    response_format: responseFormat,
    reasoning_effort: reasoning === 'provider-default' || options.effort ? undefined : reasoning,
    parallel_tool_calls: disable_parallel_tool_use === true ? false : undefined,
    generation_config: thinking_config || media_resolution ? { thinking_config, media_resolution } : undefined,
    ...automatic,
    ...options,
  })
}
