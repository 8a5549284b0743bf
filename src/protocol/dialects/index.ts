import type { Dialect } from '../dialect.ts'
import { chatDialect } from './chat.ts'
import { messagesDialect } from './messages.ts'
import { ollamaDialect } from './ollama.ts'
import { responsesDialect } from './responses.ts'

export const DIALECTS: readonly Dialect[] = [ollamaDialect, chatDialect, responsesDialect, messagesDialect]

/** The format spoken on a path, if it is a model's route. */
export const findDialect = (path: string): Dialect | undefined => DIALECTS.find(({ route }) => route.test(path))

/** The part of a path that names a model's route, which is the same under any base address. */
export const findRoute = (path: string): string | undefined => findDialect(path)?.route.exec(path)?.[0]

/** The base of an address that was given with a model's route at its end. */
export function withoutRoute(path: string): string {
  const ending = DIALECTS.map(({ route, pastedRoute }) => pastedRoute ?? route).find((route) => route.test(path))
  return ending ? path.replace(ending, '') : path
}
