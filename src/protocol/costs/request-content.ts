// Lists a request's tools and content in one form. Gateways mix the APIs' field names, so all of them are read everywhere.

import { asList, asObject, asText, isObject, type JsonObject } from '../../support/json.ts'
import type { AttachmentKind } from './estimate-tokens.ts'

/** One text, tool call, tool result or attachment. */
export interface ContentPart {
  text: string
  /** Set for an attachment, whose `text` is then its base64, address or id. */
  media?: 'image' | AttachmentKind
  /** An image's level of detail, in lower case. */
  detail?: string
  /** The objects in the request that end with this part. Any of them may carry a cache marker. */
  holders: JsonObject[]
}

export const MARKER_FIELDS = ['cache_control', 'prompt_cache_breakpoint']

/** Fields of a message or part that the model does not read as text. Inside a tool's result, every field counts. */
const METADATA =
  /^(type|role|status|index|id|(tool_)?(call|use)_id|signature|thought_?[sS]ignature|encrypted_content|reasoning_details|annotations|logprobs|cache_control|prompt_cache_breakpoint)$/
/** Fields that hold further parts. */
const NESTED =
  /^(content|parts|output|summary|tool_calls|function|custom|function_?[cC]all|function_?[rR]esponse|source)$/

export const readDetail = (value: unknown): string | undefined =>
  asText(asObject(value).level ?? value)
    ?.toLowerCase()
    .replace('media_resolution_', '')

const MEDIA_KINDS = [
  [/image|screenshot/, 'image'],
  [/audio|video/, 'recording'],
  [/text\/|\/json/, 'text'],
] as const

function readMedia(part: JsonObject): Omit<ContentPart, 'holders'> | undefined {
  const wrapped = part.inlineData ?? part.inline_data ?? part.fileData ?? part.file_data
  const inner = asObject(wrapped ?? part.source ?? part[String(part.type)] ?? part.image_url)
  const kind = String(inner.mimeType ?? inner.mime_type ?? part.type)
  const isAttachment = isObject(wrapped) || /^(input_)?(image|audio|video|file|document)(_url)?$|screenshot$/.test(kind)
  if (!isAttachment || /^(text|content)$/.test(String(inner.type))) return undefined
  const fields = { ...part, ...inner }
  const source = [fields.data, fields.url, fields.image_url, fields.file_data].find(asText)
  const mimeType = /^data:([^;,]{1,100})/.exec(asText(source) ?? '')?.[1] ?? ''
  return {
    text: asText(source) ?? JSON.stringify(fields, (key, value) => (MARKER_FIELDS.includes(key) ? undefined : value)),
    media: MEDIA_KINDS.find(([pattern]) => pattern.test(`${mimeType} ${kind}`))?.[1] ?? 'document',
    detail: readDetail(fields.detail ?? fields.resolution ?? fields.mediaResolution ?? fields.media_resolution),
  }
}

/** The parts of a message, or of any content in one, in the order in which the model reads them. */
export function listParts(value: unknown): ContentPart[] {
  if (Array.isArray(value)) return value.flatMap(listParts)
  if (!isObject(value)) return value === undefined || value === null ? [] : [{ text: String(value), holders: [] }]
  const media = readMedia(value)
  if (media) return [{ ...media, holders: [value] }]
  if (value.type === 'redacted_thinking') return []

  const texts: string[] = []
  const nested: ContentPart[] = []
  // Sorted, because the order of a message's own fields does not reach the model.
  for (const key of Object.keys(value).sort()) {
    const inner = value[key]
    if (METADATA.test(key) || inner === null || inner === undefined) continue
    const holdsParts = NESTED.test(key) && (typeof inner === 'string' || isPartList(key, inner))
    if (key === 'images') for (const image of asList(inner)) nested.push(ollamaImage(image))
    else if (holdsParts) for (const part of listParts(inner)) nested.push(part)
    else texts.push(typeof inner === 'string' ? inner : JSON.stringify(inner))
  }
  const parts = texts.length > 0 ? [{ text: texts.join('\n'), holders: [] }, ...nested] : nested
  parts.at(-1)?.holders.push(value)
  return parts
}

/** A tool's result in `content` or `output` may be plain data instead of parts. */
const isPartList = (key: string, value: unknown) =>
  !/^(content|output)$/.test(key) ||
  [value].flat().every((part) => !isObject(part) || asText(part.type) !== null || 'text' in part || 'parts' in part)

export const ollamaImage = (image: unknown): ContentPart => ({ text: String(image), media: 'image', holders: [] })

/** The tools that are in the prompt, one object for each. Tools with `defer_loading` are left out. */
export function listTools(tools: unknown): JsonObject[] {
  return [tools ?? []].flat().flatMap((given) => {
    const { functionDeclarations, function_declarations, tools: members, ...tool } = asObject(given)
    if (tool.defer_loading || asObject(tool.function).defer_loading) return []
    const own = Object.keys(tool).length > 0 ? [tool] : []
    return [...own, ...listTools(functionDeclarations ?? function_declarations ?? members)]
  })
}
