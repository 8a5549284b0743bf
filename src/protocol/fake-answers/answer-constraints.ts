// Reads the output schema and the tools of a request, in any dialect.

import { asList, asObject, asText, isObject, type JsonObject } from '../../support/json.ts'

export interface AnswerConstraints {
  /** The answer's JSON Schema, if the answer must be JSON. */
  schema?: unknown
  schemaName?: string
  /** The schema of each tool's arguments, by its name. */
  tools: Map<string, unknown>
  /** The tool that must be called. */
  forced?: string
}

const ANY_OBJECT = { type: 'object' }

function readSchema(body: JsonObject): Pick<AnswerConstraints, 'schema' | 'schemaName'> {
  const config = asObject(body.generationConfig ?? body.generation_config)
  const given =
    body.response_format ?? asObject(body.text).format ?? asObject(body.output_config).format ?? body.output_format
  const format = asObject(given)
  const schemas = [
    asObject(format.json_schema).schema,
    format.schema,
    config.responseJsonSchema ?? config.response_json_schema,
    config.responseSchema ?? config.response_schema,
    body.format,
    body.json_schema,
  ]
  const isJson = /^json/.test(String(format.type ?? body.format)) || config.responseMimeType === 'application/json'
  const schema = schemas.find(isObject)
  const name = asText(asObject(format.json_schema).name ?? format.name ?? schema?.title)
  return { schema: schema ?? (isJson ? ANY_OBJECT : undefined), schemaName: name ?? undefined }
}

function readTools(body: JsonObject): Map<string, unknown> {
  const declared = asList(body.tools ?? body.functions)
    .map(asObject)
    .flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool.custom ?? tool)
    .map(asObject)
  const named = declared.filter(({ name }) => asText(name))
  return new Map(
    named.map((tool) => [String(tool.name), tool.parameters ?? tool.input_schema ?? tool.parametersJsonSchema]),
  )
}

function readForced(body: JsonObject, [first]: Iterable<string>): string | undefined {
  const choice = asObject(body.tool_choice ?? body.function_call)
  const config = asObject(asObject(body.toolConfig).functionCallingConfig)
  const isAny = body.tool_choice === 'required' || choice.type === 'any' || config.mode === 'ANY'
  const named = asObject(choice.function).name ?? choice.name ?? (isAny && asList(config.allowedFunctionNames)[0])
  return asText(named) ?? (isAny ? first : undefined)
}

export function readAnswerConstraints(body: JsonObject): AnswerConstraints {
  const tools = readTools(body)
  return { ...readSchema(body), tools, forced: readForced(body, tools.keys()) }
}
