import { expect, test } from "vitest";
import { duration } from "./duration.mjs";

test("seconds", () => expect(duration(45)).toBe("45 s"));
test("minutes", () => expect(duration(75)).toBe("1 min 15 s"));
