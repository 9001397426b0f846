-- Stored text, made fit for the screen.
local M = {}

--- Spells out controls, and the marks that reorder text on screen.
function M.safe(text)
  return (
    text
      :gsub("[%z\1-\31\127]", function(control)
        return control == "\t" and " " or ("\\x%02x"):format(control:byte())
      end)
      :gsub("\194([\128-\159])", function(last)
        return ("\\x%02x"):format(last:byte())
      end)
      :gsub("\226\128([\170-\174])", function(last)
        return ("\\u%04x"):format(0x2000 + last:byte() - 128)
      end)
      :gsub("\226\129([\166-\169])", function(last)
        return ("\\u%04x"):format(0x2040 + last:byte() - 128)
      end)
  )
end

function M.one_line(text)
  return M.safe(vim.trim((text:gsub("[ \t\r\n]+", " "))))
end

function M.notify(message, level)
  vim.notify("Cairn: " .. M.one_line(message), level or vim.log.levels.INFO)
end

--- Tells the user about a call's error, if there was one.
function M.failed(failure)
  if failure then
    M.notify(failure.message, vim.log.levels.ERROR)
  end
  return failure ~= nil
end

return M
