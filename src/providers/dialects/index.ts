import { chatDialect } from './chat.ts'
import type { Dialect } from './dialect.ts'
import { messagesDialect } from './messages.ts'
import { ollamaDialect } from './ollama.ts'
import { responsesDialect } from './responses.ts'

const DIALECTS = [ollamaDialect, chatDialect, responsesDialect, messagesDialect]

/** The format spoken on a path, if it is a model's route. */
export const dialectOf = (path: string): Dialect | undefined => DIALECTS.find(({ route }) => route.test(path))

/** The part of a path that names a model's route, which is the same under any base address. */
export const routeOf = (path: string): string | undefined => dialectOf(path)?.route.exec(path)?.[0]
