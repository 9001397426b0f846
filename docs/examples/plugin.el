;;; -*- lexical-binding: t -*-
;; Run it with `emacs --batch -l FILE' in a project that has a memory, and save a record.
;; jsonrpc.el sends no cancellation: after a `:timeout' it drops the late reply.
;; In a package, use `jsonrpc-async-request', which does not block.
(require 'jsonrpc)
(require 'seq)

(defvar cairn-added nil)

(defun cairn-connect ()
  (let ((status (with-temp-buffer
                  (call-process "cairn" nil '(t nil) nil "start" "--json")
                  (json-parse-string (buffer-string) :object-type 'plist))))
    (make-instance
     'jsonrpc-process-connection
     :name "cairn"
     :process (make-network-process :name "cairn" :family 'local :coding 'utf-8-unix
                                    :service (plist-get status :socket) :noquery t)
     :notification-dispatcher
     (lambda (_connection _method event)
       (setq cairn-added (plist-get (plist-get event :data) :added))))))

(let ((cairn (cairn-connect))
      (root (expand-file-name default-directory)))
  (let ((packet (jsonrpc-request cairn 'memory.search `(:root ,root :query "retry delay"))))
    (seq-doseq (claim (plist-get packet :claims))
      (message "claim: %s" (plist-get claim :text))))

  (condition-case failure
      (jsonrpc-request cairn 'memory.get `(:root ,root :id "no-such-record"))
    (jsonrpc-error
     (message "error: %s %s"
              (alist-get 'jsonrpc-error-code (cddr failure))
              (plist-get (alist-get 'jsonrpc-error-data (cddr failure)) :kind))))

  (jsonrpc-request cairn 'subscribe '(:topics ["memory"]))
  (message "subscribed")
  (while (not cairn-added) (accept-process-output nil 1))
  (message "added: %s" (mapconcat #'identity cairn-added " ")))
